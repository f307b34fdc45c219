"""Where an agent sends its requests: to the service of a profile, through our proxy, or both."""
