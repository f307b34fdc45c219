"""How each user likes the console."""
