"""Pictures of models and their training. Importing a module here imports matplotlib."""
