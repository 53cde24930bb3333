"""einsum, as transposes and matrix products."""

import math
from collections import Counter

import numpy as np

from minirc.autograd.tensor import Operand, Tensor, as_tensors

SPARE = "αβγδεζηθικλμνξοπρστυφχψω"  # names for the axes that "..." stands for


def einsum(subscripts: str, *operands: Operand, optimize: object = None) -> Tensor:
    """Einstein summation, as in NumPy.

    "bnd,bmd->bnm" multiplies along equal letters, and sums over those that the result lacks. The
    operands are multiplied from left to right, whatever `optimize` is.
    """
    if not isinstance(subscripts, str) or not operands:
        raise TypeError(
            'einsum takes a string and then its operands, as in einsum("ij,j->i", a, b)'
        )
    tensors, half = as_tensors("einsum", operands)
    np.einsum_path(subscripts, *(np.broadcast_to(0, x.shape) for x in tensors))  # NumPy checks them
    terms, wanted = _parsed(subscripts, [x.ndim for x in tensors])

    product, letters = _without_repeats(tensors[0], terms[0])
    for i in range(1, len(terms)):
        other, others = _without_repeats(tensors[i], terms[i])
        product, letters = _multiplied(
            product, letters, other, others, wanted + "".join(terms[i + 1 :])
        )
    sizes = dict(zip(letters, product.shape, strict=True))
    result = _arranged(product, letters, sizes, *(c if c in letters else "" for c in wanted))
    return result.astype(np.float16) if half else result


def _parsed(subscripts: str, ndims: list[int]) -> tuple[list[str], str]:
    """A letter for every axis of each operand, and of the result."""
    left, arrow, wanted = subscripts.replace(" ", "").partition("->")
    counts = [
        n - len(term.replace("...", "")) for term, n in zip(left.split(","), ndims, strict=True)
    ]
    spare = SPARE[: max(counts)]
    terms = [
        term.replace("...", spare[len(spare) - count :])
        for term, count in zip(left.split(","), counts, strict=True)
    ]
    if not arrow:  # the letters that appear once, in the order of the alphabet
        wanted = "..." + "".join(
            sorted(c for c, n in Counter(left).items() if c.isalpha() and n == 1)
        )
    return terms, wanted.replace("...", spare)


def _without_repeats(x: Tensor, letters: str) -> tuple[Tensor, str]:
    """Take the diagonal where a letter repeats. An axis of size 1 only broadcasts, so it goes."""
    sizes = dict(zip(letters, x.shape, strict=True))
    if len(sizes) < len(letters):
        grid = dict(zip(sizes, np.indices(tuple(sizes.values()), sparse=True), strict=True))
        x = x[tuple(grid[c] for c in letters)]
    kept = "".join(c for c in sizes if sizes[c] != 1)
    return x.reshape([sizes[c] for c in kept]), kept


def _multiplied(a: Tensor, of_a: str, b: Tensor, of_b: str, needed: str) -> tuple[Tensor, str]:
    """Any product of two is a batch of matrix products, once the axes are sorted by their role."""
    batch = "".join(c for c in of_a if c in of_b and c in needed)
    inner = "".join(c for c in of_a if c in of_b and c not in needed)
    rows = "".join(c for c in of_a if c not in of_b and c in needed)
    columns = "".join(c for c in of_b if c not in of_a and c in needed)
    sizes = dict(zip(of_a + of_b, a.shape + b.shape, strict=True))
    left = _arranged(a, of_a, sizes, batch, rows, inner)
    product = left @ _arranged(b, of_b, sizes, batch, inner, columns)
    return product.reshape([sizes[c] for c in batch + rows + columns]), batch + rows + columns


def _arranged(x: Tensor, letters: str, sizes: dict[str, int], *groups: str) -> Tensor:
    """One axis for each group of letters. Letters that are in no group are summed."""
    order = "".join(groups)
    if summed := tuple(i for i, c in enumerate(letters) if c not in order):
        x, letters = x.sum(summed), "".join(c for c in letters if c in order)
    shape = [math.prod(sizes[c] for c in group) for group in groups]
    return x.transpose([letters.index(c) for c in order]).reshape(shape)
