"""The two upper layers: a page for each project and topic, and the persona."""
