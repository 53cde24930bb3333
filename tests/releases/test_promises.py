"""Programs written against a release keep working, and what it stored keeps opening.

Each folder here is named after a release's commit, which made it by running record.py.
"""

import importlib
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from functools import reduce
from pathlib import Path

import pytest

from minirc import Reader
from minirc.cli import main
from minirc.reader import train

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
RELEASES = {
    path.parent.name: json.loads(path.read_bytes()) for path in HERE.glob("*/promised.json")
}
each_release = pytest.mark.parametrize("commit", RELEASES)
each_run = pytest.mark.parametrize(
    ("commit", "preset"), [(c, preset) for c in RELEASES for preset in RELEASES[c]["runs"]]
)


def git(*words):
    done = subprocess.run(["git", *words], cwd=ROOT, capture_output=True)
    if done.returncode:
        pytest.skip("this clone lacks the release's commit")
    return done.stdout


@each_release
def test_a_released_packaged_reader_opens_and_todays_has_its_maps(commit, tmp_path):
    file = tmp_path / "reader.safetensors"
    file.write_bytes(git("show", f"{commit}:data/reader.safetensors"))
    text = "Gustave Eiffel built the tower in 1889.", "When was it built?"
    old, new = (Reader.load(source).explain(*text) for source in (file, None))
    assert old.answer.text == "1889"
    assert old.maps
    for released in old.maps:
        kept = new.map(released.layer)
        assert (kept.rows, kept.columns) == (released.rows, released.columns)


@each_run
def test_a_released_run_answers_and_explains_the_same(commit, preset):
    expected = RELEASES[commit]["runs"][preset]
    why = Reader.load(HERE / commit / preset).explain(*RELEASES[commit]["text"])
    assert why.answer.text == expected["text"]
    assert why.answer.probability == pytest.approx(expected["probability"], rel=1e-4)
    effects = {m.layer: abs(m.weight_times_gradient).sum() for m in why.maps}
    assert effects == pytest.approx(expected["maps"], rel=1e-2, abs=1e-6)


@each_run
def test_a_released_run_resumes_as_the_release_would_have(commit, preset, tmp_path):
    folder = shutil.copytree(HERE / commit / preset, tmp_path / "run")
    train(folder, resume=True, train=HERE / commit / "questions.json", steps=6)
    last = json.loads((folder / "metrics.jsonl").read_bytes().splitlines()[-1])
    expected = RELEASES[commit]["runs"][preset]["loss_of_steps_4_to_6"]
    assert (last["step"], last["loss"]) == (6, pytest.approx(expected, rel=1e-4))


@each_release
def test_released_names_take_their_released_arguments(commit):
    for key, arguments in RELEASES[commit]["names"].items():
        module, _, path = key.partition(":")
        *owners, name = path.split(".")
        owner = reduce(getattr, owners, importlib.import_module(module))
        if name in getattr(owner, "__dataclass_fields__", ()):
            continue
        value = getattr(owner, name)
        if not arguments:
            continue
        signature, arguments = inspect.signature(value), arguments.split()
        for given in (arguments, [a for a in arguments if not a.endswith("=")]):
            positional = [a.strip("=") for a in given if not a.startswith("*")]
            keywords = {a.strip("*="): None for a in given if a.startswith("*")}
            bound = signature.bind(*positional, **keywords).arguments
            assert all(bound[name] == name for name in positional), key


@each_release
def test_released_commands_have_their_released_flags(commit, capsys):
    for command, flags in RELEASES[commit]["flags"].items():
        with pytest.raises(SystemExit) as stop:
            main([*command.split(), "--help"])
        assert stop.value.code == 0
        assert set(flags.split()) <= set(re.findall(r"-[\w-]+", capsys.readouterr().out)), command


@pytest.mark.slow
@each_release
def test_released_lessons_and_python_examples_still_run(commit, tmp_path):
    """A lesson that has not changed since is left to test_tutorials.py."""
    programs = {}
    changed = git("diff", "--name-only", "--no-renames", "--diff-filter=MD", commit)
    for name in changed.decode().split():
        if re.fullmatch(r"tutorials/\d.*\.py", name):
            programs[name] = git("show", f"{commit}:{name}").decode()
        elif re.fullmatch(r"README\.md|docs/.*\.md", name):
            text = git("show", f"{commit}:{name}").decode()
            if "saved as" not in text:  # such a page's Python needs what its other blocks wrote
                blocks = re.findall(r"(<!--.*-->\n)?^```python\n((?s:.*?))^```", text, re.M)
                programs[name] = "".join(
                    f"try:\n    exec({code!r})\nexcept AssertionError:\n    pass\n"
                    if note
                    else code
                    for note, code in blocks
                    if "not run" not in note
                )
    shutil.copytree(ROOT / "data", tmp_path / "data")
    for name, program in programs.items():
        (tmp_path / "program.py").write_text(program, "utf-8")
        done = subprocess.run(
            [sys.executable, "program.py"],
            cwd=tmp_path,
            env=os.environ | {"MINIRC_CACHE": str(tmp_path), "PYTHONUTF8": "1"},
            capture_output=True,
        )
        assert done.returncode == 0, (name, done.stderr)
