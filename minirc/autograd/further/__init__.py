"""More operations, under NumPy's names. No layer on the reading list needs them.

Most are composed from the primitives, and so have no backward of their own.
"""

from minirc.autograd.further import arranging, contracting, numeric

__all__ = ["arranging", "contracting", "numeric"]
