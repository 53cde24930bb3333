"""The one test that a faster form has to pass, be it a layer's twin or a primitive's GPU kernel.

The code that it stands in for must be minirc's own, as shipped, since any edit may matter later
even if it changes no number now. And the two forms must give the same numbers on a sample.
"""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from minirc.autograd import Array, plain
from minirc.autograd.support import random
from minirc.autograd.support.device import agree, beside
from minirc.changed_code import changed_code

logger = logging.getLogger(__name__)

Results = Callable[[], list[Array]]  # runs one form on the sample: its output, then any gradients

announced: set[str] = set()  # the layers and operations that have had their notice


def difference(faster: Results, written: Results, *inputs: Any) -> str:
    """Why `faster` may not stand in for `written`, or "" if it may. It uses up no random number."""
    failure = ""
    with plain(), np.errstate(all="ignore"):
        try:
            with random.preserved():
                found = faster()
        except Exception as error:  # CuPy's errors have no other base in common
            failure = f"that failed with {error!r}"
        with random.preserved():
            expected, changes = changed_code(written, stop_at_first=True)
    if changes or failure:
        return changes[0] if changes else failure
    digits = min(np.finfo(x.dtype).precision for x in (expected[0], *inputs))
    # A gradient that should be 0 is all rounding, so the largest gradient has a say too.
    least = max([0.01, *(float(abs(grad).max()) / 10 for grad in expected[1:] if grad.size)])
    for i, (a, b) in enumerate(zip(found, expected, strict=False)):
        tolerance = 10 ** (-2 / 3 * digits)  # the last third of the digits may differ
        if len(found) != len(expected) or not agree(a, b, tolerance, least if i else 0.01):
            return f"the two give different {'gradients' if i else 'values'}"
    return ""


def announce(name: str, faster: str, difference: str) -> None:
    if difference and name not in announced:
        announced.add(name)
        notice = "%s runs as it is written, which is slower than its %s, because %s"
        logger.warning(notice, name, faster, difference)


def upstream_for(y: Array) -> Array:
    """A random gradient of the loss at y."""
    return beside(np.random.default_rng(0).standard_normal(y.shape, "f").astype(y.dtype), y)
