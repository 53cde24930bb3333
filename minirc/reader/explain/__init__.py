"""Why a reader answered as it did: its attention maps, their gradients and their words."""
