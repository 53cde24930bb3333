"""Hugging Face's folders, in and out. tables.py has the tables that serve both directions."""

from minirc.models.huggingface.exporting import export
from minirc.models.huggingface.loading import Published, kind_of, load

__all__ = ["Published", "export", "kind_of", "load"]
