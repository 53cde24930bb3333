"""When a kernel stands in for a primitive's array code: in `minirc.fast()`, once they have agreed.

At the primitive's first call in the block, both run on the real input, forwards and backwards, as
../comparison.py says. So every kernel is tested on the user's own card.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minirc.autograd import Array, Backward, Primitive
from minirc.autograd.support.modes import fusing
from minirc.autograd.tensor import Forward
from minirc.fused.comparison import announce, difference, upstream_for

kernel_twins: list["KernelTwin"] = []


def kernel_for(
    primitive: Primitive,
    suits: Callable[..., bool] = lambda *arrays, **options: True,
    sample: Callable[..., Array] = lambda x, **options: x,
) -> Callable[[Forward], Forward]:
    """Decorator for a function that takes and returns what the primitive's own does, on a GPU.

    It gets the calls for which `suits` is true. It is checked on `sample(x)`.
    """

    def attach(on_gpu: Forward) -> Forward:
        kernel_twins.append(twin := KernelTwin(primitive, on_gpu, suits, sample))
        primitive.twin = twin
        return on_gpu

    return attach


@dataclass
class KernelTwin:
    primitive: Primitive
    on_gpu: Forward
    suits: Callable[..., bool]
    sample: Callable[..., Array]

    def __call__(self, x: Array, /, *others: Array, **options: Any) -> tuple[Array, Backward]:
        block = fusing.get()
        if block is None or type(x) is np.ndarray or not self._takes((x, *others), options):
            return self.primitive.forward(x, *others, **options)
        verdicts = block.setdefault(self.primitive, {})
        weights = (w.shape for w in others if w.ndim < 3)
        call = (x.dtype, x.ndim, options.get("mask") is None, *weights)
        if call not in verdicts:
            arrays = self.sample(x, **options), *others
            found = difference(
                lambda: _results(self.on_gpu, *arrays, **options),
                lambda: _results(self.primitive.forward, *arrays, **options),
            )
            announce(self.primitive.name, "GPU kernel", found)
            verdicts[call] = not found
        return (self.on_gpu if verdicts[call] else self.primitive.forward)(x, *others, **options)

    def _takes(self, arrays: Sequence[Array], options: dict[str, Any]) -> bool:
        alike = all(x.size and x.dtype == arrays[0].dtype for x in arrays)
        return alike and arrays[0].ndim > 0 and self.suits(*arrays, **options)


def _results(forward: Forward, *arrays: Array, **options: Any) -> list[Array]:
    y, backward = forward(*arrays, **options)
    grads = backward(upstream_for(y))
    grads = grads if isinstance(grads, tuple | list) else (grads,)
    return [y, *(grad() if callable(grad) else grad for grad in grads)]
