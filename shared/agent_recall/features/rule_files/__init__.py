"""Agents' rules and memory files, kept the same on a user's devices."""
