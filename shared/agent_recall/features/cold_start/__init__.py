"""The console's page that has a device take in a whole repository."""
