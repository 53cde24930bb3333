"""Moved."""

from minirc.models.array_file import *  # noqa: F403
