"""A checkpoint holds names and numbers but no code, so a reader must follow from those alone."""

import logging
from collections.abc import Iterable
from typing import Any

from minirc import nn
from minirc.errors import InputError
from minirc.patching import patched
from minirc.reader.model import ReaderModel
from minirc.reader.parts import PARTS, THEN_SELF, is_ours

logger = logging.getLogger(__name__)

_REGISTER = (
    "A checkpoint stores only the names of its parts. Register yours with "
    "@minirc.reader.part(slot, name), and choose it by that name"
)


def own_parts(config: Any) -> dict[str, str]:
    """The slots that hold a part from outside minirc, each with the part's name."""
    names = {slot: getattr(config, slot).removesuffix(THEN_SELF) for slot in PARTS}
    return {slot: name for slot, name in names.items() if not is_ours(PARTS[slot][name])}


def check_rebuilt(model: ReaderModel, rebuilt: ReaderModel) -> None:
    """Refuse to save `model` unless `rebuilt`, made from its configuration, is the same layers."""
    own = tuple(slot.replace("encoding", "encoder") for slot in own_parts(model.config))
    found, expected = _outline(model, own), _outline(rebuilt, own)
    for path in found | expected:
        if found.get(path) != expected.get(path):
            raise InputError(
                f"cannot save this reader: its `{path}` is {found.get(path, 'missing')}, and would "
                f"be loaded as {expected.get(path, 'nothing')}. {_REGISTER}"
            )
    for path, layer in model.named_modules():
        if not is_ours(type(layer)) and path.split(".")[0] not in own:
            raise InputError(
                f"cannot save this reader: its `{path}` is your {type(layer).__name__}, and would "
                f"be loaded as minirc's own layer. {_REGISTER}"
            )


def _outline(model: nn.Module, own: tuple[str, ...]) -> dict[str, str]:
    """What a model computes with, apart from the values of its weights."""
    outline = {}
    for path, layer in model.named_modules():
        outline[path] = f"a {type(layer).__qualname__}"
        # Dropout changes no answer, and a part of your own may count or remember as it runs.
        yours = not is_ours(type(layer)) and path.split(".")[0] in own
        ignored = vars(layer) if yours else ("training", "p")
        for name, value in vars(layer).items():
            key = f"{path}.{name}".lstrip(".")
            if callable(value) and not isinstance(value, nn.Module):
                outline[key] = (
                    f"the function {getattr(value, '__qualname__', type(value).__name__)}"
                )
            elif isinstance(value, int | float | str) and name not in ignored:
                outline[key] = repr(value)
    return outline | {path: f"of shape {p.shape}" for path, p in model.named_parameters()}


def warn_of_missing_patches(saved: Iterable[str]) -> None:
    if saved and (missing := sorted(set(saved) - set(patched()))):
        logger.warning(
            "this reader was saved while %s had been replaced, and now runs on minirc's own, so "
            "its answers may be wrong; apply the same patch first, for instance with --plugin",
            ", ".join(missing),
        )
