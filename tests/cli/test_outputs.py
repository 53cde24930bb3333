"""No command writes over a file that it reads."""

import shutil
from pathlib import Path

import pytest

from minirc.cli import main

RELEASED = Path(__file__).parent.parent / "releases" / "24829d9"
ASK = "ask --question Who? --context-file passage.txt"


@pytest.mark.parametrize(
    "command",
    [
        "predict q.json --model run --out run/best.safetensors",
        "predict q.json --model run --out run/latest.safetensors",
        "predict q.json --model run --out run/config.json",
        "predict q.json --model run/best.safetensors --out ./run/../run/best.safetensors",
        "predict q.json --plugin p.py --out p.py",
        "predict q.json --plugin p.txt --out p.txt",
        "predict q.json --plugin p.py --out neighbour.py",
        "predict q.json --out q.json",
        f"{ASK} --html passage.txt",
        f"{ASK} --model run --html run/metrics.jsonl",
        "lm generate --prompt The --model lm --html lm/best.safetensors",
        "lm heads --model lm --plugin p.py --plot p.py",
        "stats stats.json --out .",
        "walkthrough --html run/best.safetensors",
    ],
)
def test_an_output_that_is_an_input_is_refused(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(RELEASED / "baseline", "run")
    shutil.copytree(RELEASED / "lm", "lm")
    for name in ("q.json", "stats.json"):
        shutil.copy(RELEASED / "questions.json", name)
    for name in ("p.py", "p.txt", "neighbour.py", "passage.txt"):
        Path(name).write_text("# A fox.", "utf-8")
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    assert main(command.split()) == 1
    assert "would be lost" in capsys.readouterr().err
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.*")} == before


def test_an_earlier_output_is_replaced_even_in_the_runs_folder(tmp_path):
    run = shutil.copytree(RELEASED / "baseline", tmp_path / "run")
    (out := run / "answers.json").touch()
    assert (
        main(["predict", str(RELEASED / "questions.json"), f"--model={run}", f"--out={out}"]) == 0
    )
    assert out.read_bytes().startswith(b"{")
