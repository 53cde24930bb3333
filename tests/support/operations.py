"""One or more calls of each further operation: (shapes, ours, NumPy's or PyTorch's).

`m` is minirc or numpy in the first function, which both understand. The second is for torch.
"""

import numpy as np

import minirc

PICKS = np.array([[2, 0, 2, 1], [1, 1, 0, 0]])
KEEP = np.array([True, False, True])


def _logsumexp(m, x, **how):
    return m.logsumexp(x, **how) if m is minirc else np.log(np.exp(x).sum(**how))


def _filled(m, x):
    return x.masked_fill(KEEP, 7.0) if m is minirc else np.where(KEEP, 7.0, x)


def einsum(subscripts, *shapes):
    return shapes, *[lambda m, *xs: m.einsum(subscripts, *xs)] * 2


def both(function, *shapes):
    return shapes or [(2, 3)], function, function


def pair(ours, torchs, *shapes):
    return shapes or [(2, 3)], ours, torchs


OPERATIONS = {
    "abs": both(lambda m, x: m.abs(x) + abs(x)),
    "sin": both(lambda m, x: m.sin(x)),
    "cos": both(lambda m, x: m.cos(x)),
    "min": pair(lambda m, x: m.min(x, axis=1) + x.min(), lambda t, x: x.amin(1) + x.min()),
    "var": pair(lambda m, x: m.var(x, 0) + x.var(ddof=1), lambda t, x: x.var(0, False) + x.var()),
    "std": pair(
        lambda m, x: m.std(x, axis=-1, keepdims=True) + x.std((0, 1), ddof=1),
        lambda t, x: x.std(-1, correction=0, keepdim=True) + x.std(),
    ),
    "clip": both(lambda m, x: m.clip(x, -0.5, 0.3) + x.clip(min=0)),
    "clip at Tensors": both(lambda m, x, low: m.clip(x, low, None), (2, 3), (3,)),
    "maximum": both(lambda m, a, b: m.maximum(a, b), (2, 3), (2, 1)),
    "minimum": both(lambda m, a, b: m.minimum(a, b), (3,), (2, 3)),
    "maximum of a number": pair(lambda m, x: m.maximum(0, x), lambda t, x: x.relu()),
    "cumsum": both(lambda m, x: m.cumsum(x, -1) + x.cumsum(0)),
    "cumsum of all": pair(lambda m, x: x.cumsum(), lambda t, x: x.flatten().cumsum(0)),
    "logsumexp": pair(lambda m, x: _logsumexp(m, x, axis=1), lambda t, x: x.logsumexp(1)),
    "split": pair(
        lambda m, x: m.split(x, 3, 1)[2] * m.split(x, [1, 5], axis=-1)[1],
        lambda t, x: x[:, 2:] * x[:, 1:],
    ),
    "squeeze": both(lambda m, x: m.squeeze(x) + x.squeeze(0)[:, 0], (1, 2, 1, 3)),
    "expand_dims": pair(lambda m, x: m.expand_dims(x, (0, -2)), lambda t, x: x[None, :, None]),
    "swapaxes": both(lambda m, x: m.swapaxes(x, 0, -1) + x.swapaxes(2, 0), (2, 3, 4)),
    "repeat": pair(
        lambda m, x: m.repeat(x, [2, 0, 3], axis=1),
        lambda t, x: x.repeat_interleave(t.tensor([2, 0, 3]), 1),
    ),
    "repeat of all": pair(lambda m, x: x.repeat(2), lambda t, x: x.repeat_interleave(2)),
    "broadcast_to": both(lambda m, x: m.broadcast_to(x, (4, 2, 3)), (2, 1)),
    "pad": pair(
        lambda m, x: m.pad(x, [(1, 0), (2, 1)], constant_values=5),
        lambda t, x: t.nn.functional.pad(x, (2, 1, 1, 0), value=5),
    ),
    "pad by reflection": pair(
        lambda m, x: m.pad(x, 1, "reflect"),
        lambda t, x: t.nn.functional.pad(x[None], (1, 1, 1, 1), "reflect")[0],
    ),
    "roll": both(lambda m, x: m.roll(x, 2) + m.roll(x, (1, -1), (0, 1))),
    "take_along_axis": pair(
        lambda m, x: m.take_along_axis(x, PICKS, 1), lambda t, x: x.gather(1, t.tensor(PICKS))
    ),
    "flatten": both(lambda m, x: x.flatten()),
    "masked_fill": pair(_filled, lambda t, x: x.masked_fill(t.tensor(KEEP), 7.0)),
    "einsum of attention": einsum("bhnd,bhmd->bhnm", (2, 1, 3, 4), (2, 2, 2, 4)),
    "einsum of three": einsum("i,ij,j", (2,), (2, 3), (3,)),
    "einsum with dots": einsum("...ij,...jk", (2, 1, 2, 3), (2, 3, 2)),
    "einsum of a diagonal": einsum("iji->ji", (3, 2, 3)),
    "einsum of a trace": einsum("ii", (3, 3)),
}
