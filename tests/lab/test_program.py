"""The edits as Python."""

import re

import numpy as np
import pytest

from minirc.models.trained import TrainedModel
from tests.support.labs import cut, on_bench, reader_with_every_kind_of_map, table_of, tiny_lm

AWKWARD = "Owls \"hunt\" ''' at {night} \\ in\n中 trees, " * 4


@pytest.mark.parametrize("make", [reader_with_every_kind_of_map, tiny_lm])
def test_the_program_prints_the_labs_numbers(make, tmp_path, capsys):
    make().save(source := str(tmp_path / "it's a model"))
    bench, request = on_bench(TrainedModel.load(source), source)
    request |= {"passage": AWKWARD, "prompt": "ab\nc\nab c\n"}
    view = bench.view(request)["view"]
    kinds = zip(["knock_out", "make_uniform", "sharpen"], view["maps"][1:], strict=False)
    request["edits"] = [{"kind": kind, "map": each["id"]} for kind, each in kinds]
    request["edits"].append(cut(view, None, 9, 2))

    exec(bench.program(request)["text"], {})
    printed = np.array(re.findall(r"(?m)^  (\d\.\d{6})", capsys.readouterr().out), float)
    before, after, _ = table_of(reply := bench.view(request)).T
    was, now = printed.reshape(2, -1).max(axis=1)
    assert now == pytest.approx(reply["probability"], abs=1e-6) != was
    np.testing.assert_allclose(printed, [*before, *after], atol=5.1e-4)


def test_without_edits_it_prints_the_same_twice_in_any_folder(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny_lm().save("model")
    bench, request = on_bench(TrainedModel.load("model"), "model")
    monkeypatch.chdir(tmp_path.parent)
    exec(bench.program(request)["text"], {})
    before, after = capsys.readouterr().out.removeprefix("Before").split("After")
    assert before == after != ""
