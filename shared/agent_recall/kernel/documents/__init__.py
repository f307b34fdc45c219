"""Turns documents into redacted Markdown: on a device before they are sent, and on the server for uploads."""
