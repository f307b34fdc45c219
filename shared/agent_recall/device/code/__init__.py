"""Builds code graphs from folders and repositories."""
