"""Keeps the rules and memory files that the user has chosen the same as the server's copies."""
