"""The lab's edits as a Python program that needs only minirc, and prints the same numbers."""

import inspect
from pprint import pformat

from minirc.files import plugins
from minirc.lab import operations
from minirc.lab.edits import Step
from minirc.lab.experiment import Scene

OPENING = '''"""Edits from minirc's attention lab. This prints the result before them and after."""

from contextlib import ExitStack
from functools import partial

import numpy as np

import minirc
from minirc import Array, Tensor, nn, where
'''
PLUGINS = """from minirc.files.plugins import import_plugin

for file in {}:  # as --plugin does
    import_plugin(file)
"""
ENDING = """edits = [
{}]

print("Before")
show()
print("After")
with ExitStack() as blocks:
    for edit in edits:  # one block inside the other, so they apply in this order
        blocks.enter_context(nn.edit_attention(model, edit))
    show()
"""


def as_program(scene: Scene, source: str) -> str:
    """`source` holds the arguments with which the model is loaded, as Python."""
    texts, files = scene.experiment.texts, [str(path) for path in plugins.imported]
    opening = OPENING + scene.experiment.program.format(
        plugins=PLUGINS.format(files) if files else "",
        source=source,
        texts="\n".join(f"{field} = {pformat(text, width=90)}" for field, text in texts.items()),
        outcomes=scene.outcomes,
    )
    entries = ""
    for edit in (edit for edit in scene.edits if edit.steps):
        entries += f"    # {repr(edit.sentence)[1:-1]}\n"  # so that no text ends the comment
        entries += "".join(f"    {_as_code(step)},\n" for step in edit.steps)
    used = [step.operation for step in scene.steps]
    return "\n\n\n".join([opening, *_sources(used), ENDING.format(entries)])


def _as_code(step: Step) -> str:
    if step.operation == "knock_out":
        return f"nn.knock_out(model, [{step.target!r}])"
    arguments = ", ".join(f"{name}={value}" for name, value in step.arguments.items())
    return f"{{{step.layer!r}: partial({step.operation}, {arguments})}}"


def _sources(names: list[str]) -> list[str]:
    """These functions of operations.py, and their helpers, which stand after them there."""
    found: list[str] = []
    for name, function in vars(operations).items():
        is_called = f"{name}(" in "".join(found) and inspect.getmodule(function) is operations
        if name in names or is_called:
            found.append(inspect.getsource(function).rstrip())
    return found
