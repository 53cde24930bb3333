"""Attention from scratch: a small autograd engine on NumPy, up to readers for SQuAD."""

__version__ = "0.1.0"
