"""A second look at the best hits of a search, by a model that reads query and hit together."""
