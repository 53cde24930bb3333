"""Record what a release promises, for test_promises.py. Run it in a checkout of that release:

    PYTHONPATH=. python path/to/record.py OUT

It writes a tiny run of every preset, and every name and flag that the docs and lessons use.
A folder that it wrote is never written again.
"""

import argparse
import ast
import contextlib
import importlib
import inspect
import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

from minirc import Reader, cli
from minirc.reader import PRESETS, train
from minirc.squad import toy

PUBLIC = ["minirc", "minirc.nn", "minirc.optim", "minirc.reader", "minirc.squad"]
TEXT = "The owl eats acorns in İzmir. The fox sleeps.", "What does the owl eat?"
TINY = {"hidden": 2, "word_dim": 3, "char_dim": 2, "filters": 3, "heads": 2, "batch_size": 4}


def used_names():
    """{"module:name": object} for all that is exported, imported or named in prose."""
    found = {(m, name) for m in PUBLIC for name in importlib.import_module(m).__all__}
    pages = [Path("README.md"), *Path().glob("*/*.md"), *Path("tutorials").glob("[0-9]*.py")]
    text = "\n".join(page.read_text("utf-8") for page in pages)
    words = set(re.findall(r"\w+", text))
    modules = set(re.findall(r"(?:`|-m )(minirc\.(?:viz|course|squad)\.\w+)[`\s]", text))
    for line in re.findall(r"^from minirc.*", text, re.MULTILINE):
        node = ast.parse(line).body[0]
        found |= {(node.module, alias.name) for alias in node.names}
    for name in modules - {f"{module}.{name}" for module, name in found if module in PUBLIC}:
        for key, value in vars(importlib.import_module(name)).items():
            if key in words and getattr(value, "__module__", None) == name:
                found.add((name, key))
    named = {f"{m}:{name}": getattr(importlib.import_module(m), name) for m, name in found}
    for key, owner in list(named.items()):
        if inspect.isclass(owner) and owner.__module__.startswith("minirc"):
            for name in vars(owner):
                if name in words and not name.startswith("_"):
                    named[f"{key}.{name}"] = getattr(owner, name)
    return dict(sorted(named.items()))


def arguments(value):
    """As in "a b= * c=": "=" marks a default, and keywords alone follow "*"."""
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return ""
    plain = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return " ".join(
        "*" * (p.kind is p.KEYWORD_ONLY) + p.name + "=" * (p.default is not p.empty) for p in plain
    )


def flags():
    def walk(words, parser):
        yield words, " ".join(flag for action in parser._actions for flag in action.option_strings)
        for action in parser._actions:
            if isinstance(action, argparse._SubParsersAction):
                for name, inner in action.choices.items():
                    yield from walk(f"{words} {name}", inner)

    for command in cli.COMMANDS:
        importlib.import_module(f"minirc.cli.{command}").add_arguments(
            parser := argparse.ArgumentParser()
        )
        yield from walk(command, parser)


def run(preset, folder):
    """Train in a scratch folder, so that the run names no path of the checkout."""
    options = TINY | {"steps": 3, "lr": 0.05, "train": "questions.json"}
    if preset == "baseline":  # one run has frozen vectors, which the optimizer does not number
        Path("vectors.txt").write_text("the 1 0 .5\nowl 0 1 -1\neats .3 .2 .1\n", "utf-8")
        options["glove"] = "vectors.txt"
    train(preset, preset=preset, **options)
    Path(preset, "learning-curve.png").unlink()
    shutil.copytree(preset, folder / preset)
    why = Reader.load(preset).explain(*TEXT)
    train(preset, resume=True, steps=6)
    last = json.loads(Path(preset, "metrics.jsonl").read_bytes().splitlines()[-1])
    return {
        "text": why.answer.text,
        "probability": why.answer.probability,
        "maps": {m.layer: float(abs(m.weight_times_gradient).sum()) for m in why.maps},
        "loss_of_steps_4_to_6": last["loss"],
    }


def main(folder):
    folder.mkdir()
    record = {"names": {key: arguments(value) for key, value in used_names().items()}}
    record |= {"flags": dict(flags()), "text": TEXT}
    document = toy.generate("dev")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Path("questions.json").write_text(
            json.dumps(document | {"data": document["data"][:3]}), "utf-8"
        )
        shutil.copy("questions.json", folder)
        record["runs"] = {preset: run(preset, folder) for preset in PRESETS}
    (folder / "promised.json").write_text(json.dumps(record, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
