"""Moved."""

from minirc.models.same_code import *  # noqa: F403
