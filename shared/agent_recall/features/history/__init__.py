"""Past sessions of every agent: stored, listed, searched and counted."""
