"""Reads a user's documents, and sends their text to a wiki."""
