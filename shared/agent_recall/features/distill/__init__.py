"""Turns conversations into memories, and keeps those true."""
