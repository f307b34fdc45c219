"""The console: the frame around the features' pages, and the pages that belong to no feature."""
