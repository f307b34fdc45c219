"""Who is in which team, who may read what, and the record of who did."""
