"""An optimizer's bookkeeping: its parameters, their groups, and saving what it remembers."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from typing import Any

import numpy as np

from minirc.autograd import Array, Tensor
from minirc.autograd.support.device import beside, to_device
from minirc.autograd.support.modes import fusing
from minirc.nn import Module, Parameter
from minirc.optim.bundles import together

Group = dict[str, Any]  # "params", and the optimizer's options, such as "lr"
Parameters = Iterable[Tensor] | Iterable[Group]


def one_by_one(work: Callable[..., object], jobs: Iterable[tuple[Any, ...]]) -> None:
    for job in jobs:
        work(*job)


for_each: ContextVar[Any] = ContextVar("for_each", default=one_by_one)  # or Workers.for_each


class Groups:
    """The base class of Optimizer. It holds frozen parameters too, which may yet be unfrozen.

    Each option stands in the groups and nowhere else. `optimizer.momentum = 0.5` sets it in all,
    and during a step `self.momentum` is that of the group whose parameter is being moved.
    """

    def __init__(
        self, parameters: Parameters, lr: float, weight_decay: float = 0.0, **more: Any
    ) -> None:
        if isinstance(parameters, Tensor | Module):
            raise TypeError("an optimizer takes a list of Tensors, such as model.parameters()")
        given: list[Any] = list(parameters)
        groups = given if given and isinstance(given[0], dict) else [{"params": given}]
        options = {"lr": lr, **more, "weight_decay": weight_decay}
        self._options = list(options)
        self._stepping: Group | None = None
        self.param_groups = [_with_members(self._checked(options | group)) for group in groups]
        self.parameters: list[Tensor] = [p for group in self.param_groups for p in group["params"]]
        if len(set(self.parameters)) < len(self.parameters):
            raise ValueError("a parameter is in two of the optimizer's groups")
        if not any(p.requires_grad or isinstance(p, Parameter) for p in self.parameters):
            raise ValueError("the optimizer got no parameter with requires_grad=True")
        self.state: list[dict[str, Array]] = [{} for _ in self.parameters]
        self.parts: dict[Tensor, int] = {}  # for Muon: how many matrices stand in each weight
        self._trained = [i for i, p in enumerate(self.parameters) if p.requires_grad]
        self._proportions, self._scheduled = [1.0] * len(groups), list[float]()

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_options", ()):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        group = self._stepping or self.param_groups[self._leading() if name == "lr" else 0]
        value = group[name]  # as Python's floats, which leave a float32 array in float32
        return tuple(map(float, value)) if name == "betas" else float(value)

    def __setattr__(self, name: str, value: Any) -> None:
        """Setting `lr` sets the leading group's rate, and moves the others in proportion."""
        if name not in vars(self).get("_options", ()):
            return super().__setattr__(name, value)
        leading = self._leading()
        for group, share in zip(self.param_groups, self._proportions, strict=True):
            group[name] = value * (share / self._proportions[leading]) if name == "lr" else value
        self._scheduled = [group["lr"] for group in self.param_groups]

    def _leading(self) -> int:
        """The first group whose rate is not 0. A schedule may take all to 0, and back again."""
        rates = [group["lr"] for group in self.param_groups]
        if any(rates) and rates != self._scheduled:  # they are new, or were set in the groups
            self._proportions = rates
        return next(i for i, share in enumerate(self._proportions) if share)

    def _checked(self, group: Group) -> Group:
        if group.keys() != {"params", *self._options}:
            raise ValueError(
                f'a group of {type(self).__name__} has "params", and may have '
                f"{', '.join(self._options)}; got {list(group)}"
            )
        for key in self._options:
            if not np.min(group[key]) >= 0:
                raise ValueError(f"{key} must be 0 or more, got {group[key]}")
        return group

    def for_each_gradient(self, move: Callable[..., None]) -> None:
        """Call `move` on each parameter that has a gradient, with that, its state and its group."""
        members = [id(p) for group in self.param_groups for p in self._checked(group)["params"]]
        if members != list(map(id, self.parameters)):
            raise ValueError("an optimizer's parameters cannot change; make a new optimizer")
        if all(p.grad is None for p in self.parameters):
            frozen = not any(p.requires_grad for p in self.parameters)
            advice = (
                "They are all frozen. If you have added LoRA or other layers since you made the "
                "optimizer, make a new one from model.parameters()"
                if frozen
                else "Call zero_grad(), loss.backward() and step() in that order, and make the "
                "optimizer from the parameters of the model that gives the loss"
            )
            notice = f"step() changed nothing, as no parameter has a gradient. {advice}"
            warnings.warn(notice, stacklevel=3)
        states, block = iter(self.state), fusing.get()
        try:
            for group in self.param_groups:
                self._stepping = group
                updates = [
                    (p, _widened(p.grad), state, group)
                    for p, state in zip(group["params"], states, strict=False)
                    if p.grad is not None
                ]
                if block is not None and self.parameters[0].device == "cuda":
                    one_by_one(move, together(self, updates, block.setdefault(self, {})))
                else:
                    for_each.get()(move, updates)
        finally:
            self._stepping = None

    def state_dict(self) -> dict[str, Array]:
        """NumPy copies of all that is remembered, keyed like "0.mean" by parameter number.

        The numbers count the parameters that were trainable at the start. Once another has been
        trained they count all, and the key "format" says so. The groups' options are keyed like
        "group.0.lr".
        """
        thawed = any(state and i not in self._trained for i, state in enumerate(self.state))
        arrays = {"format": np.array(2)} if thawed else {}
        for number, i in enumerate(range(len(self.state)) if thawed else self._trained):
            arrays |= {
                f"{number}.{k}": to_device(x, "cpu").copy() for k, x in self.state[i].items()
            }
        self._leading()
        for number, group in enumerate(self.param_groups):
            arrays |= {f"group.{number}.{k}": np.array(group[k], float) for k in self._options}
            arrays[f"group.{number}.proportion"] = np.array(self._proportions[number], float)
        return arrays

    def load_state_dict(self, arrays: Mapping[str, Array]) -> None:
        """Restore what `state_dict` returned."""
        states: list[dict[str, Array]] = [{} for _ in self.parameters]
        places = range(len(states)) if "format" in arrays else self._trained
        options = {key: x.tolist() for key, x in arrays.items() if key.startswith("group.")}
        names, numbers = (*self._options, "proportion"), range(len(self.param_groups))
        if options and options.keys() != {f"group.{n}.{name}" for n in numbers for name in names}:
            raise ValueError("the state is from another kind of optimizer, or has different groups")
        for key in sorted(arrays.keys() - options.keys() - {"format"}):
            array, number, name = arrays[key], int(key.partition(".")[0]), key.partition(".")[2]
            parameter = self.parameters[places[number]] if number < len(places) else None
            if parameter is None or (name != "steps" and array.shape != parameter.shape):
                raise ValueError(f"{key} of shape {array.shape} fits no parameter")
            on_host = name == "steps"  # a count
            states[places[number]][name] = (
                array.copy() if on_host else beside(array.copy(), parameter.data)
            )
        self.state = states
        for number, group in enumerate(self.param_groups if options else ()):
            group |= {name: options[f"group.{number}.{name}"] for name in self._options}
            self._proportions[number] = options[f"group.{number}.proportion"]
        if options:
            self._scheduled = [group["lr"] for group in self.param_groups]


def _widened(grad: Array) -> Array:
    """In float16, Adam's ε and a small g² would round to 0."""
    return grad.astype(np.promote_types(grad.dtype, np.float32), copy=False)


def _with_members(group: Group) -> Group:
    members = [group["params"]] if isinstance(group["params"], Tensor) else list(group["params"])
    for p in members:
        if not isinstance(p, Tensor):
            raise TypeError(f"an optimizer updates Tensors, not {type(p).__name__}")
        if p.node is not None and not p.retains_grad:
            raise ValueError(
                f"the optimizer got the result of {p.node.primitive.name}, which gets no .grad; "
                "compute the values first, and then make them a leaf with nn.Parameter(x.data)"
            )
    return group | {"params": list(dict.fromkeys(members))}  # each once
