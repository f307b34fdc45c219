"""A sample project, for `serve --demo`. All of it is invented."""
