"""What a user's agents coordinate by: actions, leases, signals, sentinels, slots and routines."""
