"""A stand-in for CuPy that computes with NumPy and refuses what CuPy refuses.

It has only the names listed here, each of which CuPy 13.6 has too. `counts` has the "calls" that
would give a real device work, uploads among them, and the "waits" for it. A view is no call.
RawKernel runs a kernel's own source on the host.
"""

import operator
import types
from collections import Counter

import numpy as np

from tests.support import host_kernels

counts = Counter()


def _wait():
    counts["waits"] += 1


def _result(value, *sources):
    """`value` for the device. Making it was a call, unless it is a view of one of its sources."""
    first = value[0] if isinstance(value, list | tuple) and value else value
    arrays = [x for x in sources if isinstance(x, np.ndarray)]
    is_view = any(first is x or np.may_share_memory(first, x) for x in arrays)
    counts["calls"] += not is_view
    return _wrap(value)


class ndarray:
    __cuda_array_interface__ = None
    __hash__ = None

    def __init__(self, host):
        self._host = np.asarray(host)

    shape = property(lambda self: self._host.shape)
    ndim = property(lambda self: self._host.ndim)
    size = property(lambda self: self._host.size)
    dtype = property(lambda self: self._host.dtype)
    nbytes = property(lambda self: self._host.nbytes)
    flags = property(lambda self: types.SimpleNamespace(c_contiguous=self._host.flags.c_contiguous))
    T = property(lambda self: ndarray(self._host.T))
    base = property(lambda self: None if self._host.base is None else ndarray(self._host.base))

    def get(self):
        _wait()
        return self._host.copy()

    def item(self):
        return self.get().item()

    def __bool__(self):
        return bool(self.get())

    def __float__(self):
        return float(self.get())

    def __int__(self):
        return int(self.get())

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed; use .get()")

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        if method != "__call__" or ufunc.__name__ not in _UFUNCS:
            return NotImplemented
        return globals()[ufunc.__name__](*args, **kwargs)

    def __array_function__(self, function, kinds, args, kwargs):
        if function.__name__ not in _FUNCTIONS or np.ndarray in kinds:
            return NotImplemented
        return globals()[function.__name__](*args, **kwargs)

    def reshape(self, *shape):
        return _result(self._host.reshape(*shape), self._host)

    def take(self, indices, axis=None):
        return _result(self._host.take(_unwrap(indices), axis=axis, mode="wrap"))

    def __getitem__(self, key):
        key = self._key(key)
        counts["calls"] += any(isinstance(part, np.ndarray) for part in key)
        return ndarray(self._host[key])

    def __setitem__(self, key, value):
        counts["calls"] += 1
        self._host[self._key(key)] = _unwrap(value)

    def _key(self, key):
        """Host indices are accepted. Integer arrays wrap round; boolean ones wait."""
        parts = [
            p._host if isinstance(p, ndarray) else np.asarray(p) if isinstance(p, list) else p
            for p in (key if isinstance(key, tuple) else (key,))
        ]
        widths = [
            0 if p is None or p is ... else p.ndim if getattr(p, "dtype", None) == np.bool_ else 1
            for p in parts
        ]
        axis = 0
        for i, part in enumerate(parts):
            if isinstance(part, np.ndarray) and part.dtype == np.bool_:
                _wait()
            elif isinstance(part, np.ndarray) and part.size:
                parts[i] = part % self.shape[axis]
            axis += self.ndim - np.sum(widths, dtype=int) if part is ... else widths[i]
        return tuple(parts)


def _unwrap(value):
    if isinstance(value, ndarray):
        return value._host
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if isinstance(value, list | tuple):
        return type(value)(_unwrap(item) for item in value)
    return value


def _wrap(value):
    if isinstance(value, list | tuple):
        return type(value)(_wrap(item) for item in value)
    return ndarray(value) if isinstance(value, np.ndarray | np.generic) else value


def _lift(function, elementwise=False, waiting=False):
    def lifted(*args, **kwargs):
        if elementwise and any(isinstance(arg, list | tuple) for arg in args):
            raise TypeError("Unsupported type <class 'list'>")
        if {"where", "initial", "mode"} & kwargs.keys():
            raise TypeError(f"CuPy's {function.__name__} does not take one of {list(kwargs)}")
        if waiting:
            _wait()
        with np.errstate(all="ignore"):  # a GPU never warns
            result = function(*_unwrap(args), **{k: _unwrap(v) for k, v in kwargs.items()})
        return _result(result, *([] if elementwise or "out" in kwargs else _unwrap(args[:1])))

    return lifted


_UFUNCS = """absolute add cos divide exp isfinite isnan log matmul maximum minimum multiply negative
    power reciprocal sign sin sqrt square subtract tanh""".split()  # noqa: SIM905
_FUNCTIONS = """arange argmax ascontiguousarray broadcast_to clip concatenate copyto einsum
    expand_dims eye full moveaxis ones ones_like split stack swapaxes take_along_axis tri
    tril where zeros zeros_like""".split()  # noqa: SIM905
_METHODS = (
    "all any argmax astype clip copy cumsum max mean min ravel squeeze sum swapaxes transpose var"
)
_OPERATORS = "add sub mul truediv floordiv mod pow matmul and or xor"

globals().update({name: _lift(getattr(np, name), elementwise=True) for name in _UFUNCS})
globals().update({name: _lift(getattr(np, name)) for name in _FUNCTIONS})
nonzero = _lift(np.nonzero, waiting=True)
ndim, shape = operator.attrgetter("ndim"), operator.attrgetter("shape")
_FUNCTIONS += ["empty_like", "ndim", "shape"]


def empty(shape, dtype=float):
    """It launches nothing. What was never written to it shows as NaN."""
    return ndarray(np.full(shape, np.nan if np.dtype(dtype).kind == "f" else 77, dtype))


def empty_like(x):
    return empty(x.shape, x.dtype)


for _name in _METHODS.split():
    setattr(ndarray, _name, _lift(getattr(np.ndarray, _name)))
for _name in "lt le gt ge eq ne neg abs invert".split():  # noqa: SIM905
    setattr(ndarray, f"__{_name}__", _lift(getattr(operator, _name), elementwise=True))


def _binary(name):
    lifted = _lift(getattr(np.ndarray, name), elementwise=True)

    def method(self, other):
        if getattr(other, "__array_ufunc__", True) is None:
            return NotImplemented
        return lifted(self, other)

    return method


for _name in _OPERATORS.split():
    for _form in ("", "r", "i"):
        setattr(ndarray, f"__{_form}{_name}__", _binary(f"__{_form}{_name}__"))


def _add_at(target, key, values):
    if target.dtype.kind != "f":
        raise TypeError("add.at is for floats")
    counts["calls"] += 1
    np.add.at(target._host, target._key(key), _unwrap(values))


globals()["add"].at = _add_at


def asarray(value, dtype=None):
    if isinstance(value, ndarray):
        return value if dtype is None else value.astype(dtype, copy=False)
    return _result(np.array(value, dtype=dtype))


class RawKernel:
    def __init__(self, code, name):
        self.code, self.name = code, name

    def __call__(self, grid, block, args, *, shared_mem=0):
        counts["calls"] += 1
        host_kernels.launch(self.code, self.name, grid, block, _unwrap(args), shared_mem)


cuda = types.SimpleNamespace(runtime=types.SimpleNamespace(getDeviceCount=lambda: 1))
