"""A project's first day: its code, documents and past sessions are taken in at once."""
