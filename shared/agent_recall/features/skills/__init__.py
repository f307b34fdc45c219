"""A user's library of skills: folders with a SKILL.md, kept in versions."""
