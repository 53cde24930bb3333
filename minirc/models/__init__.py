"""What every kind of model shares: parts by name, checkpoints, and one way to open a model."""
