"""Documents as linked pages."""
