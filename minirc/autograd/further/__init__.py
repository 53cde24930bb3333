"""More operations under NumPy's names, and second derivatives (higher_order.py).

Most of the operations are composed from the primitives, and so have no backward of their own.
"""

from minirc.autograd.further import rules  # noqa: F401 (it gives each primitive its rule)
