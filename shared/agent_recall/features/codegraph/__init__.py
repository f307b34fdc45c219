"""Symbols, and what calls, imports and inherits what."""
