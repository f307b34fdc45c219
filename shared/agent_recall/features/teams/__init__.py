"""People, teams and their agents, and the assets that they share."""
