"""Moved."""

from minirc.models.weights import *  # noqa: F403
