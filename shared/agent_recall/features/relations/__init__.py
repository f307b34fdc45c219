"""How memories hang together, and what they rest on."""
