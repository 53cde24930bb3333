"""Module: a layer, or a tree of layers, that can list its parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, ParamSpec, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from minirc.autograd import Array, Tensor
from minirc.autograd.support import random
from minirc.autograd.support.device import beside, to_device
from minirc.autograd.support.modes import fusing, switched, updating
from minirc.errors import ShapeError
from minirc.nn.buffers import arrays_in, replace_items
from minirc.nn.checks import inspection

drawing = ContextVar("drawing", default=True)  # False inside `blank_weights()`
# While attention is recorded or edited, every layer is called through this. See probes/taps.py.
watcher: ContextVar[Callable[..., Any] | None] = ContextVar("watcher", default=None)
stand_ins: dict[Any, Callable[..., Any]] = {}  # for a class's `forward`, its twin: fused/twins.py

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result", covariant=True)


class HasForward(Protocol[Arguments, Result]):
    """It tells a type checker and an editor that `layer(x)` has the type of `layer.forward(x)`."""

    @property
    def forward(self) -> Callable[Arguments, Result]: ...


class Parameter(Tensor):
    """A Tensor that belongs to a Module. With `requires_grad=False` it is saved but not trained."""

    def __init__(self, data: ArrayLike, requires_grad: bool = True) -> None:
        super().__init__(data, requires_grad)


def uniform(*shape: int, bound: float) -> Parameter:
    """A new float32 Parameter, drawn evenly from -bound..bound."""
    if not drawing.get():
        return Parameter(np.zeros(shape, np.float32))
    return Parameter(random.generator.uniform(-bound, bound, shape).astype(np.float32))


class Module:
    """The base class of every layer and model, like `torch.nn.Module`.

    Subclass it, keep Parameters and Modules in attributes (or lists), and write `forward`.
    Any other Tensor or array that its constructor stores is a *buffer*: saved, but not trained.
    """

    training = True
    # An attention layer returns (output, weights, ...), and names each of the weights here.
    attention_maps: Any = ()
    forward: Callable[..., Any]
    _buffers: frozenset[str] = frozenset()

    def __init_subclass__(cls, **options: Any) -> None:
        """Note the buffers after the constructor. What `forward` stores later is none."""
        super().__init_subclass__(**options)
        if constructor := vars(cls).get("__init__"):

            @wraps(constructor)
            def construct(self: Module, /, *args: Any, **kwargs: Any) -> None:
                constructor(self, *args, **kwargs)
                if names := [name for name, x in arrays_in(vars(self)).items() if _is_buffer(x)]:
                    self._buffers = frozenset(names)

            cls.__init__ = construct  # type: ignore[method-assign, assignment]

    def __call__(
        self: HasForward[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        if updating.get():  # inside a layer, `h += x` never changes a parameter that h stands for
            with switched(updating, False):
                return Module.__call__(self, *args, **kwargs)
        if watch := watcher.get():
            return watch(self, *args, **kwargs)
        forward = self.forward if fusing.get() is None else Module.chosen_forward(self)
        return forward(*args, **kwargs)

    def chosen_forward(self: Any) -> Callable[..., Any]:
        """`self.forward` or, inside `minirc.fast()`, its fused twin. Nothing else chooses one."""
        twin = stand_ins.get(getattr(self.forward, "__func__", None))
        return self.forward if twin is None or fusing.get() is None else partial(twin, self)

    def named_modules(self) -> list[tuple[str, Module]]:
        """This module, named "", and all below it, named like "encoder.layers.0"."""
        return [(name, x) for name, x in _walk("", self, set()) if isinstance(x, Module)]

    def named_parameters(self) -> list[tuple[str, Parameter]]:
        """Every Parameter in the tree. One that is shared appears once, under its first name."""
        tensors = [(name, x) for name, x in _walk("", self, set()) if isinstance(x, Tensor)]
        inspection.check_for_strays(self, tensors)
        return [(name, x) for name, x in tensors if isinstance(x, Parameter)]

    def parameters(self) -> list[Parameter]:
        """Every Parameter in the tree, to give to an optimizer."""
        return [parameter for _, parameter in self.named_parameters()]

    def named_buffers(self) -> list[tuple[str, Array]]:
        """Each buffer's array, such as a fixed random projection or running statistics."""
        return [
            (f"{path}.{name}".lstrip("."), x.data if isinstance(x, Tensor) else x)
            for path, layer in self.named_modules()
            for name, x in (arrays_in(vars(layer)) if layer._buffers else {}).items()
            if name in layer._buffers and not isinstance(x, Parameter)
        ]

    def set_buffers(self, values: Mapping[str, Array]) -> None:
        """Give the named buffers these arrays."""

        def replaced(name: str, x: Any) -> Any:
            if name in values and isinstance(x, Tensor):
                x.data = values[name]
            return x if isinstance(x, Tensor) else values.get(name, x)

        for path, layer in self.named_modules() if values else ():
            replace_items(vars(layer), replaced, path)

    def train(self, mode: bool = True) -> Self:
        """Switch dropout on (or off) in the whole tree."""
        for _, module in self.named_modules():
            module.training = mode
        return self

    def eval(self) -> Self:
        """Switch dropout off in the whole tree, for inference."""
        return self.train(False)

    def zero_grad(self) -> None:
        """Set every Parameter's `.grad` to None."""
        for parameter in self.parameters():
            parameter.grad = None

    def to(self, device: str) -> Self:
        """Move Parameters and buffers to "cpu" or "cuda". Ids and masks stay on the host."""
        return self._convert(lambda array: to_device(array, device))

    def astype(self, dtype: DTypeLike) -> Self:
        """Convert every Parameter and buffer of floats to another float dtype, in place."""
        return self._convert(lambda array: array.astype(dtype))

    def _convert(self, convert: Callable[[Array], Array]) -> Self:
        for parameter in self.parameters():
            parameter.data = convert(parameter.data)
            if parameter.grad is not None:
                parameter.grad = convert(parameter.grad)
        self.set_buffers({n: convert(x) for n, x in self.named_buffers() if x.dtype.kind == "f"})
        return self

    def state_dict(self) -> dict[str, Array]:
        """A NumPy copy of every Parameter and buffer, by name."""
        arrays = {name: p.data for name, p in self.named_parameters()} | dict(self.named_buffers())
        return {name: to_device(array, "cpu").copy() for name, array in arrays.items()}

    def load_state_dict(self, state: Mapping[str, Array], copy: bool = True) -> None:
        """Copy in the values of `state`: all of them or, on an error, none.

        A buffer may have changed its shape. One that the state lacks stays as it is.
        """
        parameters, buffers = dict(self.named_parameters()), dict(self.named_buffers())
        missing = sorted(parameters.keys() - state)
        extra = sorted(state.keys() - parameters - buffers.keys())
        if missing or extra:
            raise ValueError(f"the state does not fit: it lacks {missing} and has extra {extra}")
        for name, parameter in parameters.items():
            if state[name].shape != parameter.shape:
                raise ShapeError(
                    f"{name} has shape {state[name].shape} in the state, expected {parameter.shape}"
                )
        is_pytorchs = any(type(x).__module__.startswith("torch") for x in state.values())
        if is_pytorchs and (doubtful := inspection.weight_that_fits_transposed(self)):
            raise ValueError(
                f"PyTorch's {doubtful} is the transpose of minirc's, and has the same shape. Give "
                "NumPy arrays, with `.numpy().T` for the weights of Linear and Conv1d"
            )
        for name, parameter in parameters.items():
            parameter.data = _like(state[name], parameter.data, copy)
        known = buffers.keys() & state.keys()
        self.set_buffers({name: _like(state[name], buffers[name], copy) for name in known})

    def __setattr__(self, name: str, value: object) -> None:
        inspection.check_replacement(self, name, value)
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return inspection.tree(self)


class Sequential(Module):
    """Layers that run in turn, each on the output of the last. Functions can be layers too."""

    def __init__(self, *layers: Callable[..., Any]) -> None:
        for layer in layers:
            if isinstance(layer, type) or not callable(layer):
                raise TypeError(f"Sequential takes layers or functions, one by one, not {layer!r}")
        self.layers = list(layers)

    def forward(self, x: Any) -> Any:
        for layer in self.layers:
            x = layer(x)
        return x

    def __getitem__(self, index: int | slice) -> Any:
        return Sequential(*self.layers[index]) if isinstance(index, slice) else self.layers[index]

    def __len__(self) -> int:
        return len(self.layers)


@contextmanager
def blank_weights() -> Iterator[None]:
    """For a model whose weights are about to be loaded: `uniform` makes zeros, at no cost."""
    with switched(drawing, False), random.preserved():
        yield


@contextmanager
def evaluating(model: Module) -> Iterator[None]:
    """No dropout inside this block. Afterwards every layer is in the mode that it was in."""
    training = [module for _, module in model.named_modules() if module.training]
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True


def _is_buffer(x: Any) -> bool:
    """Not a Parameter, nor what was computed from one, nor a mere number such as np.sqrt(dim)."""
    return not isinstance(x, Parameter | np.generic) and getattr(x, "node", None) is None


def _like(values: Array, old: Array, copy: bool) -> Array:
    new = beside(values, old)
    return new.astype(old.dtype if old.dtype.kind == "f" else new.dtype, copy=copy)


def _walk(name: str, value: object, seen: set[int]) -> Iterator[tuple[str, Module | Tensor]]:
    """Every Module and Tensor that `value` leads to, once, with its dotted path."""
    if not isinstance(value, Module | Tensor | list | tuple | dict) or id(value) in seen:
        return
    seen.add(id(value))
    children: Mapping[Any, object]
    if isinstance(value, Module | Tensor):
        yield name, value
        children = vars(value) if isinstance(value, Module) else {}
    else:
        children = value if isinstance(value, dict) else dict(enumerate(value))
    for key, child in children.items():
        yield from _walk(f"{name}.{key}" if name else str(key), child, seen)
