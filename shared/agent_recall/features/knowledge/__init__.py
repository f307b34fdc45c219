"""What wikis and code graphs have in common: an owner, readers, and a build with a status."""
