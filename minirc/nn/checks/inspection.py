"""Looking a Module over: printing its tree, and noticing weights that are not what they seem."""

import math
import warnings
from collections.abc import Iterable
from typing import Any

from minirc.autograd import Tensor
from minirc.autograd.graph import topological_order


def tree(model: Any) -> str:
    """A line for each layer, indented under its owner, with the shapes of its own parameters."""
    layers, parameters = dict(model.named_modules()), model.named_parameters()

    def owners(path: str) -> list[str]:
        return [other for other in layers if path and (not other or path.startswith(f"{other}."))]

    def own_name(path: str) -> str:
        return path.removeprefix(owners(path)[-1]).lstrip(".")

    lines = []
    for path, layer in layers.items():
        shapes = [
            f"{own_name(name)} {p.shape}" for name, p in parameters if owners(name)[-1] == path
        ]
        start = f"{'  ' * len(owners(path))}{own_name(path)}: " if path else ""
        lines.append(f"{start}{type(layer).__name__}  {', '.join(shapes)}".rstrip())
    return "\n".join([*lines, f"{sum(p.size for _, p in parameters):,} parameters"])


def check_for_strays(model: object, tensors: Iterable[tuple[str, Tensor]]) -> None:
    """A result that the layer keeps, such as its last weights, leads back to a Parameter."""
    for name, x in tensors:
        if x.requires_grad and type(x) is Tensor:
            behind = topological_order(x)
            if all(type(y) is Tensor and (y.node is None or y.node.inputs) for y in behind):
                warnings.warn(
                    f"{type(model).__name__}.{name} needs a gradient but is not a Parameter, so "
                    "it is not trained; make it with nn.Parameter(values)",
                    stacklevel=3,
                )


def check_replacement(model: object, name: str, value: object) -> None:
    old = vars(model).get(name)
    if isinstance(old, Tensor) and type(old) is not Tensor and type(value) is Tensor:
        warnings.warn(
            f"{type(model).__name__}.{name} is no longer a Parameter, so it is neither trained "
            "nor saved. To set its values, assign to its .data. To tie it to a transpose, write "
            "`x @ embedding.weight.T` in `forward`, since a stored transpose is not updated when "
            "its weight changes",
            stacklevel=3,
        )


def weight_that_fits_transposed(model: Any) -> str | None:
    """A weight that PyTorch stores transposed, if no shape would show a state to be PyTorch's."""
    shapes = {
        f"{path}.weight".lstrip("."): layer.weight.shape
        for path, layer in model.named_modules()
        if getattr(layer, "pytorch_transposes", False) and math.prod(layer.weight.shape) > 1
    }
    alike = all(shape == shape[::-1] for shape in shapes.values())
    return next(iter(shapes), None) if alike else None
