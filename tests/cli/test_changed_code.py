"""A student changes minirc, and then runs its commands. Flags only keep the runs short."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import minirc
from minirc.lm import LanguageModel
from minirc.training.workers import THREAD_LIMITS

pytestmark = pytest.mark.slow

ROOT = Path(minirc.__file__).parent.parent
TRAIN = "train", "--train", ROOT / "data" / "toy-train.json", "--steps", "30", "--out", "run"
PREDICT = "predict", ROOT / "data" / "toy-dev.json", "--model", "run", "--out", "answers.json"
LM_TRAIN = "lm", "train", "--text", ROOT / "LICENSE", "--steps", "3", "--out", "run"
GENERATE = "lm", "generate", "--prompt", "The", "--seed", "0"
LIMITS = (*THREAD_LIMITS, "OMP_NUM_THREADS")  # with none, the commands use every core


class Checkout:
    """A copy of the package, which the commands run on."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(ROOT / "minirc", folder / "minirc")

    def edit(self, file, old, new):
        path = self.folder / "minirc" / file
        source = path.read_text("utf-8")
        assert old in source
        path.write_text(source.replace(old, new), "utf-8")
        shutil.rmtree(path.parent / "__pycache__", ignore_errors=True)

    def undo(self):
        shutil.copytree(ROOT / "minirc", self.folder / "minirc", dirs_exist_ok=True)

    def plugin(self, text):
        opening = "import minirc\nfrom minirc import nn\n"
        (self.folder / "mine.py").write_text(opening + text, "utf-8")
        return "--plugin", "mine.py"

    def run(self, *words, status=0):
        unlimited = {k: v for k, v in os.environ.items() if k not in LIMITS}
        done = subprocess.run(
            [sys.executable, "-m", "minirc", *words],
            cwd=self.folder,
            env=unlimited,
            capture_output=True,
            encoding="utf-8",
            timeout=600,  # a run that hangs fails
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


@pytest.mark.parametrize(
    ("file", "old", "new", "notices"),
    [
        ("nn/comprehension/bidaf.py", "context * attended,", "context - attended,", 0),
        ("nn/gru.py", "reset * h_n", "update * h_n", 1),
    ],
)
def test_an_edited_layer_trains_and_its_run_needs_that_edit(checkout, file, old, new, notices):
    checkout.edit(file, old, new)
    assert checkout.run(*TRAIN).stderr.count("runs as it is written") == notices
    checkout.run(*PREDICT)
    answers = (checkout.folder / "answers.json").read_bytes()

    checkout.edit(file, new, old)
    for command in (PREDICT, ("train", "--resume", "--steps", "31", "--out", "run")):
        refusal = checkout.run(*command, status=1).stderr
        assert f"{file} is edited" in refusal
        assert "--allow-changed-code" in refusal
    assert (checkout.folder / "answers.json").read_bytes() == answers
    assert "may be poor" in checkout.run(*PREDICT, "--allow-changed-code").stderr


def test_the_patch_of_the_docs_trains_as_a_plugin_even_if_it_logs_while_scoring(checkout):
    plugin = checkout.plugin(
        "import logging, threading\n"
        "softmax = minirc.softmax\n"
        "def uniform(scores, **options):\n"
        "    if threading.current_thread() is not threading.main_thread():\n"
        "        logging.getLogger('minirc').warning('from a thread')\n"
        "    return softmax(scores * 0, **options)\n"
        "minirc.softmax = uniform\n"
    )
    done = checkout.run(*TRAIN, "--dev", TRAIN[2], *plugin)
    assert json.loads(done.stdout)["step"] == 30
    assert "from a thread" in done.stderr
    assert "sharing each batch" not in done.stderr
    checkout.run(*PREDICT, *plugin)
    checkout.run(*PREDICT, status=1)


def test_an_edited_activation_changes_the_text(checkout):
    stock = checkout.run(*GENERATE)
    checkout.edit("nn/feed_forward.py", "lambda x: gelu_tanh(x)", "lambda x: x.relu()")
    edited = checkout.run(*GENERATE)
    assert stock.stdout != edited.stdout == checkout.run(*GENERATE, "--plain").stdout
    assert (stock.stderr, edited.stderr.count("FeedForward runs as it is written")) == ("", 1)


def test_no_worker_trains_what_a_patch_has_cut_off_from_the_gradient(checkout):
    plugin = checkout.plugin(
        "gelu = nn.feed_forward.gelu_tanh\n"
        "nn.feed_forward.ACTIVATIONS['gelu_tanh'] = lambda x: gelu(x).detach()\n"
    )
    done = checkout.run(*LM_TRAIN, *plugin, *["--workers", "2"] * (os.cpu_count() == 1))
    assert "a worker computes different gradients" in done.stderr
    trained = LanguageModel.load(checkout.folder / "run").model
    minirc.seed(0)
    first = minirc.nn.GPT(**vars(trained.options))
    for name, moved in [("expand", False), ("contract", True)]:
        before, after = (getattr(m.blocks[0].feed_forward, name).weight for m in (first, trained))
        assert np.array_equal(before.data, after.data) != moved


def test_a_language_model_needs_the_norm_that_it_was_trained_with(checkout):
    plugin = checkout.plugin(
        "class Mine(nn.LayerNorm):\n"
        "    def forward(self, x):\n"
        "        return x.tanh() * self.weight + self.bias\n"
        "nn.LayerNorm = Mine\n"
    )
    checkout.run(*LM_TRAIN, *plugin)
    assert checkout.run(*GENERATE, "--model", "run", *plugin).stdout.startswith("The")
    refused = checkout.run(*GENERATE, "--model", "run", status=1)
    assert (refused.stdout, "missing: mine.py. Add --plugin mine.py" in refused.stderr) == (
        "",
        True,
    )


SMALL = "--dim=16", "--heads=2", "--num-layers=1", "--batch-size=2", "--workers=1"
WINDOW = "nn/causal_attention.py", "len(j), self.window)", "len(j), 16)"


def refuses_the_run(checkout, *named):
    for command in ((*GENERATE, "--model=run"), ("lm", "train", "--resume", "--out=run")):
        refusal = checkout.run(*command, status=1).stderr
        assert all(words in refusal for words in named), refusal
        assert "damaged" not in refusal


def test_a_window_edited_into_the_mask_is_needed_to_open_or_resume(checkout):
    checkout.edit(*WINDOW)
    checkout.run(*LM_TRAIN, *SMALL)
    checkout.run(*GENERATE, "--model=run")
    checkout.undo()
    refuses_the_run(checkout, "output has changed", f"when it was saved: {WINDOW[0]} is edited")


def test_an_edited_tokenizer_is_needed_to_open_or_resume(checkout):
    checkout.edit("lm/bpe.py", "\nWORD = ", '\nWORD = re.compile(r".+|\\n")\nUNUSED = ')
    checkout.run(*LM_TRAIN, *SMALL, "--context=16", "--tokenizer=bpe", "--vocabulary=300")
    checkout.run(*GENERATE, "--model=run")
    checkout.undo()
    refuses_the_run(checkout, "split into tokens", "when it was saved: lm/bpe.py is edited")
