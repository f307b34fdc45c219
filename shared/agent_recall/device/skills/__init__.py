"""Skills on this computer: reading them from where people have them, and installing them in agents."""
