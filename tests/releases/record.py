"""Record what a release promises, for test_promises.py. Run it in a checkout of that release:

    PYTHONPATH=. python path/to/record.py OUT

It writes a tiny example of every stored format, and every name and flag that the docs and lessons
use. A folder that it wrote is never written again.
"""

import argparse
import ast
import contextlib
import hashlib
import importlib
import inspect
import json
import re
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qsl, urlencode

import minirc
from minirc import Reader, cli, lm, nn
from minirc.course.exercises.assignment import Assignment
from minirc.reader import PRESETS, train
from minirc.squad import toy

PUBLIC = ["minirc", "minirc.nn", "minirc.optim", "minirc.reader", "minirc.lm", "minirc.squad"]
TEXT = "The owl eats acorns in İzmir. The fox sleeps.", "What does the owl eat?"
TINY = {"hidden": 2, "word_dim": 3, "char_dim": 2, "filters": 3, "heads": 2, "batch_size": 4}
TINY_GPT = {"dim": 4, "heads": 2, "num_layers": 1, "context": 8, "batch_size": 4}
LANGUAGE_MODELS = {
    "lm": {},
    "lm-gpt2": {"positions": "learned", "tied": True, "dropout": 0.1, "muon_lr": 0.0},
    "lm-llama": {"norm": "rms", "activation": "swiglu", "kv_heads": 1, "window": 4},
}
COURSE = """format = 1
secret = "a released secret"

[points]
derive_sigmoid = 5
derive_personal = 10
debug_personal = 4

[weeks]
week1 = ["derive_sigmoid", "softplus"]
"""
ON_BYTE_PAIRS = {  # each makes or goes on from a model of byte pairs
    "lm-bpe": TINY_GPT | {"tokenizer": "bpe", "vocabulary": 262, "positions": "learned"},
    "lm-tuned": {"model": "base"},
    "lm-lora": {"model": "base", "lora": 2, "lr": 0.05},
    "lm-lora-whole": {"model": "lm-bpe", "lora": 2, "lr": 0.05},
}
VARIANTS = ["predict_variant", "write_variant", "derive_variant"]
STUDENTS = ["ada", "s1024", "Zoë O'Neil"]


def used_names():
    """{"module:name": object} for all that is exported, imported or named in prose."""
    found = {(m, name) for m in PUBLIC for name in importlib.import_module(m).__all__}
    pages = [Path("README.md"), *Path().glob("*/*.md"), *Path("tutorials").glob("[0-9]*.py")]
    pages += Path("tutorials").glob("guide/*.md")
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
    options["form_dim"] = min(1, PRESETS[preset].form_dim)  # their table has thousands of rows
    if preset == "baseline":  # one run has frozen vectors, which the optimizer does not number
        Path("vectors.txt").write_text("the 1 0 .5\nowl 0 1 -1\neats .3 .2 .1\n", "utf-8")
        options["glove"] = "vectors.txt"
    return reader_run(preset, folder, preset=preset, **options)


def fine_tuned_bert(folder):
    from minirc.reader.pretrained.bert_reader import PretrainedReader
    from tests.support.tokenizers import bert_tokenizer

    tokenizer = bert_tokenizer([*TEXT, Path("questions.json").read_text("utf-8")])
    model = nn.BERT(tokenizer.get_vocab_size(), 4, 2, 1, context=48, separator=3, head="answer")
    PretrainedReader(model, tokenizer).export("encoder")
    options = {"steps": 3, "lr": 0.05, "batch_size": 4, "crop_length": 12}
    return reader_run("bert", folder, model="encoder", train="questions.json", **options)


def reader_run(preset, folder, /, **options):
    train(preset, **options)
    Path(preset, "learning-curve.png").unlink()
    shutil.copytree(preset, folder / preset)
    why = Reader.load(preset).explain(*TEXT)
    train(preset, resume=True, steps=6)
    return {
        "text": why.answer.text,
        "probability": why.answer.probability,
        "maps": {m.layer: float(abs(m.weight_times_gradient).sum()) for m in why.maps},
        "loss_of_steps_4_to_6": last_loss(preset),
    }


def language_model_run(name, folder, options):
    lm.train(name, text="text.txt", steps=3, **options)
    Path(name, "learning-curve.png").unlink()
    shutil.copytree(name, folder / name)
    likeliest = dict(lm.LanguageModel.load(name).next_tokens("The owl"))
    lm.train(name, resume=True, steps=6)
    if name == "lm-bpe":
        lm.LanguageModel.load(name).export("base")
        shutil.copytree("base", folder / "base")
    return {"after_the_owl": likeliest, "loss_of_steps_4_to_6": last_loss(name)}


def last_loss(run):
    return json.loads(Path(run, "metrics.jsonl").read_bytes().splitlines()[-1])["loss"]


def module():
    return nn.Sequential(nn.Embedding(3, 2), nn.GRU(2, 2), nn.LayerNorm(2), nn.Linear(2, 2))


def saved_module(folder):
    minirc.seed(1)
    minirc.save(model := module(), folder / "module.safetensors")
    return model([[0, 2, 1]]).tolist()


def course(folder):
    """A course, what it hands out, a student's folder from that, and the personal exercises."""
    own, handed_out, started = (str(folder / name) for name in ("course", "handout", "ada"))
    assert cli.main(["exercises", "new", own, "softplus"]) == 0
    Path(own, "course.toml").write_text(COURSE, "utf-8")
    assert cli.main(["exercises", "publish", own, "--out", handed_out]) == 0
    assert cli.main(["exercises", "start", started, "--from", handed_out, "--student", "ada"]) == 0
    return {student: personal_code(handed_out, student) for student in STUDENTS}


def personal_code(handed_out, student):
    """A hash of the code that this student is given, without the task's wording."""
    assignment = Assignment.load(Path(handed_out)).for_student(student)
    starters = [assignment.exercise(f"{kind}_personal").starter for kind in ("derive", "debug")]
    code = "".join(starter.partition("@primitive")[2] for starter in starters)
    assert code
    return hashlib.sha256(code.encode()).hexdigest()[:12]


def variants(folder):
    """Each student's variant as it was set and solved, and a grading of it that was stopped."""
    from minirc.course.grading import reports
    from tests.support.variants import solved

    own, handed_out = folder / "variants/course", str(folder / "variants/handout")
    own.mkdir(parents=True)
    points = "".join(f"{name} = 10\n" for name in VARIANTS)
    (own / "course.toml").write_text(f"{COURSE.partition('derive')[0]}{points}", "utf-8")
    assert cli.main(["exercises", "publish", str(own), "--out", handed_out]) == 0
    for student in STUDENTS[:2]:
        work = folder / "variants/class" / student
        start = ["exercises", "start", str(work), "--from", handed_out, "--student", student]
        assert cli.main(start) == 0
        for file in work.glob("*.py"):
            file.write_text(solved(file.read_text("utf-8")), "utf-8")
    grade = ["exercises", "grade", str(work.parent), "--from", str(own)]
    with mock.patch.object(reports, "write_grades", side_effect=KeyboardInterrupt):
        cli.main([*grade, "--out", str(folder / "variants/grades.csv")])


def lab_address():
    """An address with each kind of edit, and what the lab shows for it."""
    request = {"model": Reader.load().name, "passage": TEXT[0], "question": TEXT[1]}
    reply = lab_reply(urlencode(request))
    first, *_, last = [each["id"] for each in reply["view"]["maps"]]
    row, column = ["passage", TEXT[0].index("acorns"), 0], ["question", TEXT[1].index("eat"), 0]
    cut = {"kind": "cut", "map": None, "row": row, "column": column, "words": ["acorns", "eat"]}
    edits = [{"kind": "sharpen", "map": first}, {"kind": "make_uniform", "map": last}, cut]
    address = urlencode({"version": 2, **request, "edits": json.dumps(edits)})
    reply = lab_reply(address)
    assert all(edit["fits"] for edit in reply["edits"])
    return {"address": address, "probability": reply["probability"]}


def lab_reply(address):
    from minirc.lab.bench import Bench

    request = dict(parse_qsl(address))
    request["edits"] = json.loads(request.get("edits", "[]"))
    return Bench([(None, Reader.load())]).reply("view", request)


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
        record["runs"]["bert"] = fine_tuned_bert(folder)
        for place in (Path(), folder):
            (place / "text.txt").write_text(" ".join(TEXT * 6), "utf-8")
        kinds = {name: TINY_GPT | design for name, design in LANGUAGE_MODELS.items()}
        record["language_models"] = {
            name: language_model_run(name, folder, options)
            for name, options in (kinds | ON_BYTE_PAIRS).items()
        }
    variants(folder)
    record |= {"module": saved_module(folder), "personal": course(folder), "lab": lab_address()}
    (folder / "promised.json").write_text(json.dumps(record, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
