"""The lab's edits as a Python program that needs only minirc, and prints the same numbers."""

import inspect
import re
from collections.abc import Iterable, Sequence

from minirc.lab import operations
from minirc.lab.edits import Edit, steps_of

OPENING = '''"""Edits from minirc's attention lab. This prints the result before them and after."""

import numpy as np

import minirc
from minirc import Array, Tensor, nn, where
'''
PLUGINS = """
for file in {}:  # as --plugin does
    sys.path.append(str(Path(file).parent))
    runpy.run_path(file)
"""


def as_program(parts: tuple[str, str, str], edits: Sequence[Edit], plugins: Sequence[str]) -> str:
    """`parts` come from `Experiment.program`."""
    importing, loading, show = parts
    opening = OPENING + importing + "\n"
    if plugins:
        modules = "import runpy\nimport sys\nfrom pathlib import Path\n\nimport numpy"
        opening = opening.replace("import numpy", modules) + PLUGINS.format(list(plugins))

    used = "\n\n".join(_sources(step.operation for step in steps_of(edits)))
    functions, entries = [], []
    for number, layer in enumerate(dict.fromkeys(step.layer for step in steps_of(edits)), start=1):
        lines = [f"def edit_{number}(weights):"]
        for edit in edits:
            for step in (step for step in edit.steps if step.layer == layer):
                arguments = ", ".join(f"{name}={value}" for name, value in step.arguments)
                lines.append(f"    # {repr(edit.sentence)[1:-1]}")  # so no text ends the comment
                lines.append(f"    weights = {step.operation}(weights, {arguments})")
        functions.append("\n".join([*lines, "    return weights"]))
        entries.append(f"    {layer!r}: edit_{number},\n")
    ending = (
        f"edits = {{\n{''.join(entries)}}}\n\n"
        'print("Before")\nshow()\n'
        'print("After")\nwith nn.edit_attention(model, edits):\n    show()\n'
    )
    blocks = [f"{opening}\n{loading}", used.rstrip(), *functions, show, ending]
    return "\n\n\n".join(filter(None, blocks))


def text_literal(text: str) -> str:
    """A string as Python, in lines of moderate length."""
    lines = re.findall(r"(?s).{1,80}(?:\s|\Z)|.{1,80}", text)
    return repr(text) if len(lines) < 2 else "(\n" + "".join(f"    {x!r}\n" for x in lines) + ")"


def _sources(names: Iterable[str]) -> list[str]:
    """These functions of operations.py, and those that they call."""
    found = [inspect.getsource(getattr(operations, name)) for name in dict.fromkeys(names)]
    helpers = (operations.in_head, operations.normalised)
    return found + [inspect.getsource(f) for f in helpers if f"{f.__name__}(" in "".join(found)]
