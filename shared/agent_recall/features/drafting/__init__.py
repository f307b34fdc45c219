"""Skills that a model drafts from finished sessions, and a person reviews."""
