"""`minirc.save` and `minirc.load`: any Module's parameters, by name, in a safetensors file."""

import json
import os
from collections.abc import Callable, Mapping
from typing import TypeVar

from minirc.autograd import Array
from minirc.errors import InputError
from minirc.files.writing import PathLike
from minirc.models.array_file import read_arrays, read_header, write_arrays
from minirc.models.checkpoints import refusing_damage
from minirc.nn import LoRA, Module, MultiheadAttention
from minirc.nn.checks.inspection import weight_that_fits_transposed
from minirc.nn.module import blank_weights

FORMAT = 1
Model = TypeVar("Model", bound=Module)


def save(module: Module, path: PathLike) -> None:
    """Write a Module's parameters to a safetensors file. Its code is not saved."""
    _check_arguments("save", module, path)
    metadata = {"minirc_weights": str(FORMAT), "settings": json.dumps(_settings(module))}
    write_arrays(path, module.state_dict(), metadata)


def load(module: Model, path: PathLike) -> Model:
    """Read a Module's parameters from a file that `save` wrote: all or, on an error, none."""
    _check_arguments("load", module, path)
    with refusing_damage(path, "file of weights"), open(path, "rb") as file:
        metadata, entries = read_header(file)
        version, state = int(metadata.get("minirc_weights", FORMAT)), read_arrays(file, entries)
        saved = dict(json.loads(metadata.get("settings", "{}")))
    if "minirc" in metadata:
        raise InputError(f"{path} is a checkpoint; open it with Reader.load or LanguageModel.load")
    if version > FORMAT:
        raise InputError(
            f"{path} has format {version}, and this minirc reads up to {FORMAT}; upgrade"
        )
    if "minirc_weights" not in metadata and (doubtful := weight_that_fits_transposed(module)):
        raise InputError(
            f"{path} is not from minirc.save, and {doubtful} would fit whether or not it is "
            "transposed, as PyTorch's is. Read the file with safetensors.numpy.load_file. If it is "
            "PyTorch's, take `.T` of each Linear and Conv1d weight. Then call load_state_dict"
        )
    for name, value in _settings(module).items():
        if saved.get(name, value) != value:
            raise InputError(
                f"{path} was saved with {name} = {saved[name]}, and this model has {value}, so "
                "the weights would mean something else; make the model with the saved value"
            )
    try:
        module.load_state_dict(state)
    except ValueError as error:
        raise InputError(f"{path} does not fit this {type(module).__name__}: {error}") from error
    return module


def holding(build: Callable[[], Model], weights: Mapping[str, Array]) -> Model:
    """A new model that holds these very arrays, since a copy would double its memory."""
    with blank_weights():
        model = build()
    model.load_state_dict(weights, copy=False)
    return model


def _settings(module: Module) -> dict[str, float]:
    """The numbers that change what the weights mean, and that their shapes do not show."""
    return {
        f"{path}.{name}".lstrip("."): number(getattr(layer, name))
        for path, layer in module.named_modules()
        for kind, name, number in [(LoRA, "alpha", float), (MultiheadAttention, "heads", int)]
        if isinstance(layer, kind)
    }


def _check_arguments(function: str, module: object, path: object) -> None:
    if not (isinstance(module, Module) and isinstance(path, str | os.PathLike)):
        raise TypeError(
            f"minirc.{function} takes a Module and then a path, "
            f"not {type(module).__name__} and {type(path).__name__}"
        )
