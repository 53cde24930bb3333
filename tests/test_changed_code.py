"""`changed_code` names the code that ran and is not minirc's own, and leaves no trace."""

import cProfile
import gc
import importlib
import json
import pstats
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import minirc
from minirc import nn
from minirc.changed_code import HASHES, changed_code, current_hashes
from minirc.patching import PACKAGE

X = minirc.Tensor(np.ones((2, 3, 4), np.float32))


def changes_in(layer, x=X):
    return changed_code(lambda: layer(x))[1]


def test_the_list_of_hashes_is_current():
    assert json.loads(HASHES.read_bytes()) == current_hashes(), "run python -m minirc.changed_code"


def test_shipped_code_gives_its_result_and_an_empty_list(device):
    model = nn.GPT(11, 8, 2, 1).to(device)
    ids = np.arange(6).reshape(2, 3)
    total, changes = changed_code(lambda: (y := model(ids).sum()).backward() or y)
    assert changes == []
    assert total.item() == model(ids).sum().item()


def test_a_replaced_function_or_method_is_named(monkeypatch):
    importlib.import_module("minirc.lab.server")  # it holds Flask's proxies

    def window(x):
        return x

    monkeypatch.setattr(nn, "gelu", window)
    assert changed_code(lambda: nn.gelu(X))[1] == ["`gelu` is replaced by test_changed_code.py"]
    monkeypatch.setattr(nn.Linear, "forward", lambda self, x: x)
    assert changes_in(nn.Linear(4, 4)) == ["`Linear.forward` is replaced by test_changed_code.py"]


class Mine(nn.Module):
    @minirc.no_grad()
    def forward(self, x):
        return sum(row for row in x)


def test_a_users_layer_is_named_though_a_library_calls_it():
    assert changes_in(nn.Sequential(Mine())) == ["`Mine.forward` is from test_changed_code.py"]


def test_it_can_stop_before_changed_code_runs():
    ran = []
    result, changes = changed_code(lambda: nn.Sequential(lambda x: ran.append(x))(X), True)
    assert (result, len(changes), ran) == (None, 1, [])


def test_importing_minirc_loads_the_engine_and_the_layers_alone():
    program = "import minirc, sys; print(*sys.modules); minirc.optim.SGD, minirc.reader.part"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    ours = {name.split(".")[1] for name in loaded if name.startswith("minirc.")}
    assert ours == {"autograd", "changed_code", "errors", "fused", "nn", "patching"}


def test_each_thread_gets_its_own_answer():
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(changes_in, [Mine(), nn.LayerNorm(4)] * 4))
    assert list(map(len, found)) == [1, 0] * 4
    assert gc.isenabled()


def test_a_profiler_goes_on_and_sees_none_of_the_check():
    layer = nn.LayerNorm(4)
    with cProfile.Profile() as profile:
        assert changes_in(layer) == []
        textwrap.dedent("")
    assert "dedent" in {name for _, _, name in pstats.Stats(profile).stats}


def test_it_vouches_for_nothing_at_a_debuggers_prompt_and_cleans_up_after_an_error():
    found, layer = [], Mine()

    def debugger(frame, event, argument):
        found.append(changes_in(layer))

    before = sys.gettrace()
    sys.settrace(debugger)
    try:
        (lambda: None)()
        after = sys.gettrace()
    finally:
        sys.settrace(before)
    assert after is debugger
    assert found[0] == ["a debugger hides which code runs"]
    with pytest.raises(ZeroDivisionError):
        changed_code(lambda: 1 / 0)
    assert sys.getprofile() is None
    assert gc.isenabled()


PROGRAM = """
import importlib, pathlib, minirc
from minirc import nn
from minirc.changed_code import changed_code

def report(*kinds):
    print([changed_code(lambda: getattr(nn.norms, k)(4)(minirc.ones(2, 4)))[1] for k in kinds])

file = pathlib.Path(nn.norms.__file__)
edited = file.read_bytes()
report("LayerNorm", "RMSNorm")
file.write_bytes(shipped := edited.replace(b"print(end=''); ", b""))
report("LayerNorm")
importlib.reload(nn.norms)
report("LayerNorm")
file = pathlib.Path(nn.linear.__file__)
file.write_bytes(b"def (" + file.read_bytes())
print(changed_code(lambda: nn.Linear(4, 4)(minirc.ones(2, 4)))[1])
from minirc.lm.bpe import BPE
print(changed_code(lambda: BPE.train("a b a b", 257))[1])
"""


def test_edits_of_a_copy_with_windows_line_endings(tmp_path):
    """The loaded code is judged, function by function, with the constants that each names."""
    copy = shutil.copytree(PACKAGE, tmp_path / "minirc", ignore=shutil.ignore_patterns("*.pyc"))
    for file in Path(copy).rglob("*.py"):
        text = file.read_text("utf-8")
        if file == copy / "nn/norms.py":
            start = text.index("return ", text.index("def forward", text.index("class LayerNorm")))
            text = f"{text[:start]}print(end=''); {text[start:]}\n\ndef new():\n    pass\n"
            text = text.replace("        return ", "        # a note\n        return ")
        if file == copy / "lm/bpe.py":
            text = text.replace("WORD = re.compile(", "WORD = re.compile('' + ")
        file.write_text(text, "utf-8", newline="\r\n")
    output = subprocess.check_output([sys.executable, "-B", "-c", PROGRAM], cwd=tmp_path, text=True)
    assert output.splitlines() == [
        "[['nn/norms.py is edited'], []]",
        "[['nn/norms.py is edited']]",
        "[[]]",
        "[]",
        "['lm/bpe.py is edited']",
    ]
