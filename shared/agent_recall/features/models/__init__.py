"""The language models that a user has set up, and what they have cost."""
