"""Carries sessions between the agents' own files and the server."""
