"""The page as a file. tests/pages/in_browsers opens it."""

import json
import subprocess
import sys

import pytest

from minirc import Tensor
from minirc.cli import main
from minirc.viz.answer_page import save_page
from tests.support.readers import tiny_reader


@pytest.fixture
def ask(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny_reader(max_context=4).save("model")
    (tmp_path / "passage.txt").write_text("Owls hunt at night in 中.", encoding="utf-8")
    return ["ask", "--model=model", "--context-file=passage.txt", "--question=When?", "--json"]


def test_the_page_of_a_long_passage_grows_with_its_text_alone(tmp_path):
    reader, sentence, sizes = tiny_reader("baseline", max_context=50), "Owls hunt at night. ", []
    for count in (200, 600):
        save_page(reader.explain(sentence * count, "When?"), tmp_path / "page")
        sizes.append((tmp_path / "page").stat().st_size)
    assert 1 <= (sizes[1] - sizes[0]) / len(sentence * 400) < 2.5


def test_ask_writes_the_page_and_prints_the_same_answer(ask, capsys, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(Tensor, "backward")  # a plain answer needs no backward pass
        assert main(ask) == 0
    answer = json.loads(capsys.readouterr().out)
    assert main([*ask, "--html=new/page.html"]) == 0
    printed, notices = capsys.readouterr()
    assert json.loads(printed) == answer
    page = (tmp_path / "new" / "page.html").read_text(encoding="utf-8")
    assert f"<mark>{answer['text']}</mark>" in page
    for text in (page, notices):
        assert "the window that holds the answer" in text


@pytest.mark.parametrize("target", ["passage.txt", "model", "."])
def test_ask_will_not_write_the_page_over_an_input_or_a_folder(ask, target, capsys):
    assert main([*ask, "--html", target]) == 1
    assert not capsys.readouterr().out
    assert main(ask) == 0


def test_ask_loads_no_matplotlib_even_for_the_page(ask):
    program = "import sys, minirc.cli as cli; cli.main(sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program, *ask, "--html=page.html"])
    assert b"minirc.viz.answer_page" in loaded
    assert b"matplotlib" not in loaded
