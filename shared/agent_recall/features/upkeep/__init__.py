"""Keeps a user's memories in order: deleting many, consolidating, reflecting, diagnosing and healing."""
