"""Moved."""

from minirc.models.fields import *  # noqa: F403
