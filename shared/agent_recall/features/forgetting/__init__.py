"""Forgetting that reaches everything derived, purges, and their receipts."""
