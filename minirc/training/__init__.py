"""A long run of any model: its settings, its folder, its checkpoints, stopping and resuming."""
