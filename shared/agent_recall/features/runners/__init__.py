"""A user's devices, and the jobs that their runners take."""
