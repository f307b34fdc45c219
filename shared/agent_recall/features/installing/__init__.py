"""The console's way to the skills on a device, through its runner."""
