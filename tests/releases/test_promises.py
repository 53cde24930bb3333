"""Programs written against a release keep working, and what it stored keeps opening.

Each folder here is named after a release's commit, which made it by running record.py.
"""

import ast
import importlib
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from functools import cache, reduce
from pathlib import Path

import numpy as np
import pytest

import minirc
from minirc import Reader, lm
from minirc.cli import main
from minirc.reader import train
from tests.releases import record
from tests.support.students import solution, solved

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
RELEASES = {
    path.parent.name: json.loads(path.read_bytes()) for path in HERE.glob("*/promised.json")
}
# The changelog's upgrade step. Without it the lessons are slow, and lesson 12 compares no twin.
IN_A_FAST_BLOCK = "import minirc, runpy\nwith minirc.fast(): runpy.run_path('program.py')"
SHARES = 4  # of a release's programs, so that every core gets some
each_release = pytest.mark.parametrize("commit", RELEASES)
each_run, each_language_model = (
    pytest.mark.parametrize(
        ("commit", "preset"), [(c, name) for c in RELEASES for name in RELEASES[c].get(kind, ())]
    )
    for kind in ("runs", "language_models")
)
each_with_a_course = pytest.mark.parametrize(
    "commit", [commit for commit in RELEASES if "personal" in RELEASES[commit]]
)
each_since_0_2 = pytest.mark.parametrize("commit", [c for c in RELEASES if "lab" in RELEASES[c]])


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
    if preset == "bert":
        pytest.importorskip("tokenizers")
    expected = RELEASES[commit]["runs"][preset]
    why = Reader.load(HERE / commit / preset).explain(*RELEASES[commit]["text"])
    assert why.answer.text == expected["text"]
    assert why.answer.probability == pytest.approx(expected["probability"], rel=1e-4)
    effects = {m.layer: abs(m.weight_times_gradient).sum() for m in why.maps}
    assert effects == pytest.approx(expected["maps"], rel=1e-2, abs=1e-6)


@each_run
@pytest.mark.slow
def test_a_released_run_resumes_as_the_release_would_have(commit, preset, tmp_path):
    folder = shutil.copytree(HERE / commit / preset, tmp_path / "run")
    train(folder, resume=True, train=HERE / commit / "questions.json", steps=6)
    last = json.loads((folder / "metrics.jsonl").read_bytes().splitlines()[-1])
    expected = RELEASES[commit]["runs"][preset]["loss_of_steps_4_to_6"]
    assert (last["step"], last["loss"]) == (6, pytest.approx(expected, rel=1e-4))


@each_language_model
def test_a_released_language_model_predicts_and_resumes_the_same(commit, preset, tmp_path):
    if preset in ("lm-tuned", "lm-lora"):
        pytest.importorskip("tokenizers")
    expected = RELEASES[commit]["language_models"][preset]
    folder = shutil.copytree(HERE / commit / preset, tmp_path / "run")
    base = {"base": HERE / commit / "base"} if preset == "lm-lora" else {}  # it has moved
    likeliest = dict(lm.LanguageModel.load(folder, **base).next_tokens("The owl"))
    assert likeliest == pytest.approx(expected["after_the_owl"], rel=1e-4)
    lm.train(folder, resume=True, text=HERE / commit / "text.txt", steps=6, **base)
    assert record.last_loss(folder) == pytest.approx(expected["loss_of_steps_4_to_6"], rel=1e-4)


@pytest.mark.parametrize("commit", [commit for commit in RELEASES if "module" in RELEASES[commit]])
def test_a_released_file_of_weights_gives_the_same_output(commit):
    model = minirc.load(record.module(), HERE / commit / "module.safetensors")
    np.testing.assert_allclose(model([[0, 2, 1]]).data, RELEASES[commit]["module"], atol=1e-4)


@each_with_a_course
def test_a_released_course_sets_the_same_personal_exercises(commit, tmp_path):
    assert (
        main(["exercises", "publish", str(HERE / commit / "course"), "--out", str(tmp_path)]) == 0
    )
    for handout in (HERE / commit / "handout", tmp_path):
        for student, code in RELEASES[commit]["personal"].items():
            assert record.personal_code(handout, student) == code


@each_with_a_course
def test_a_folder_that_a_release_started_is_checked_and_graded(commit, tmp_path, capsys):
    work = shutil.copytree(HERE / commit / "ada", tmp_path / "class" / "ada")
    course = HERE / commit / "course"
    (work / "derive_sigmoid.py").write_text(solution("derive_sigmoid"), "utf-8")
    softplus = (course / "softplus.py").read_text("utf-8").partition("# BEGIN CASES")[0]
    (work / "softplus.py").write_text(softplus, "utf-8")
    for file in work.glob("*_personal.py"):
        file.write_text(solved(file.read_text("utf-8")), "utf-8")

    assert main(["exercises", "check", str(work), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["passed"] == 4
    grades = tmp_path / "grades.csv"
    main(["exercises", "grade", str(work.parent), "--from", str(course), "--out", str(grades)])
    assert grades.read_text("utf-8").split()[-1] == "ada,5,10,4,10,29"


@pytest.mark.slow
@each_since_0_2
@pytest.mark.parametrize("stopped", [False, True])
def test_variants_that_a_release_set_are_graded_as_they_were_set(commit, stopped, tmp_path):
    folder = shutil.copytree(HERE / commit / "variants", tmp_path / "variants")
    if not stopped:
        (folder / "grades-progress.jsonl").unlink()
    grades = folder / "grades.csv"
    main(["exercises", "grade", f"{folder}/class", f"--from={folder}/course", f"--out={grades}"])
    assert grades.read_text("utf-8").split()[1:] == ["ada,10,10,10,30", "s1024,10,10,10,30"]


@each_since_0_2
def test_a_released_address_of_the_lab_shows_the_same(commit):
    expected = RELEASES[commit]["lab"]
    reply = record.lab_reply(expected["address"])
    assert [edit["fits"] for edit in reply["edits"]] == [True] * 3
    assert reply["probability"] == pytest.approx(expected["probability"], rel=1e-4)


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
            assert all(bound[name] == name for name in positional if name != "self"), key


@each_release
def test_released_commands_have_their_released_flags(commit, capsys):
    for command, flags in RELEASES[commit]["flags"].items():
        with pytest.raises(SystemExit) as stop:
            main([*command.split(), "--help"])
        assert stop.value.code == 0
        assert set(flags.split()) <= set(re.findall(r"-[\w-]+", capsys.readouterr().out)), command


def code_of(name, text):
    """The Python of a lesson or a page."""
    if name.endswith(".py"):
        return text
    if "saved as" in text:  # such a page's Python needs what its other blocks wrote
        return ""
    blocks = re.findall(r"(<!--.*-->\n)?^```python\n((?s:.*?))^```", text, re.M)
    return "".join(
        f"try:\n    exec({code!r})\nexcept AssertionError:\n    pass\n" if note else code
        for note, code in blocks
        if "not run" not in note
    )


@cache
def released_programs(commit):
    """Those that differ in more than comments from today's, which the other tests run."""

    def parsed(name, text):
        return ast.dump(ast.parse(code_of(name, text)))

    today = [*ROOT.glob("tutorials/[0-9]*.py"), *ROOT.glob("docs/*.md"), ROOT / "README.md"]
    tested = {parsed(path.name, path.read_text("utf-8")) for path in today}
    names = git("ls-tree", "-r", "--name-only", commit).decode().split()
    names = [n for n in names if re.fullmatch(r"tutorials/\d.*\.py|README\.md|docs/.*\.md", n)]
    texts = {name: git("show", f"{commit}:{name}").decode() for name in names}
    return {n: code_of(n, text) for n, text in texts.items() if parsed(n, text) not in tested}


@pytest.mark.slow
@each_release
@pytest.mark.parametrize("share", range(SHARES))
def test_released_lessons_and_python_examples_still_run(commit, share, tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    for preset, folder in {"bidaf": "bidaf", "coattention": "co"}.items():
        if (HERE / commit / preset).exists():  # a page opens runs that its shell commands train
            shutil.copytree(HERE / commit / preset, tmp_path / "runs" / folder)
    for name, program in list(released_programs(commit).items())[share::SHARES]:
        (tmp_path / "program.py").write_text(program, "utf-8")
        done = subprocess.run(
            [
                sys.executable,
                *(["-c", IN_A_FAST_BLOCK] if name.endswith(".py") else ["program.py"]),
            ],
            cwd=tmp_path,
            env=os.environ | {"MINIRC_CACHE": str(tmp_path), "PYTHONUTF8": "1"},
            capture_output=True,
        )
        assert done.returncode == 0, (name, done.stderr)
