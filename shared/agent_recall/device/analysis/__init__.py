"""Parses source files, and resolves what they call, import and inherit."""
