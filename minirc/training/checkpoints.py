"""Moved."""

from minirc.models.checkpoints import *  # noqa: F403
