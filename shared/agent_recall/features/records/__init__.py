"""What is kept of work in progress: sketches, checkpoints, crystals and snapshots."""
