"""Training on a GPU: a step makes few calls and waits twice, and a run resumes exactly."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import minirc
from minirc import Tensor, nn, optim
from minirc.cli import main
from minirc.lm import LanguageModel
from minirc.lm.settings import TextSettings
from minirc.lm.trainer import TextTrainer
from minirc.models.checkpoints import Checkpoint
from minirc.optim import bundles
from minirc.reader import TrainSettings
from minirc.reader.config import RECIPES
from minirc.reader.trainer import ReaderTrainer
from tests.support import host_kernels
from tests.support.checking import with_twins
from tests.support.readers import EXAMPLES, tiny_reader, write_toy_file

ROOT = Path(__file__).parent.parent.parent
MOST_CALLS = {"fast": 450, "bidaf": 350, "self-attention": 400, "transformer": 1000, "lm": 600}


@pytest.mark.skipif(not host_kernels.AVAILABLE, reason="the kernels need Linux and g++")
@pytest.mark.parametrize("preset", MOST_CALLS)
def test_a_step_makes_few_calls_and_waits_twice(preset, stand_in):
    if preset == "lm":
        model = nn.GPT(3, 32, 1, 4, context=3, positions="rotary", tied=False)
        text = np.arange(30) % 3
        trainer = TextTrainer(LanguageModel(model, "abc"), text, text, TextSettings(batch_size=1))
    else:
        reader = tiny_reader(preset, hidden=32, heads=1)
        trainer = ReaderTrainer(reader, EXAMPLES[::3], TrainSettings(**RECIPES.get(preset, {})))
    trainer.model.to("cuda")
    with with_twins():
        trainer.step()
        stand_in.counts.clear()
        trainer.step()
    assert stand_in.counts["calls"] <= MOST_CALLS[preset]
    assert stand_in.counts["waits"] == 2


def test_a_mask_and_a_table_of_angles_are_uploaded_once(stand_in, monkeypatch):
    layer, x = nn.CausalSelfAttention(4, 2, rotary_base=9).to("cuda"), minirc.randn(1, 5, 4)
    x, uploads, upload = x.to("cuda"), [], stand_in.asarray
    layer(x)
    monkeypatch.setattr(stand_in, "asarray", lambda x: uploads.append(type(x)) or upload(x))
    layer(x)
    assert np.ndarray not in uploads


def test_a_mask_that_its_owner_has_changed_is_uploaded_again(device):
    x, mask = Tensor([1.0, 1.0]).to(device), np.array([True, False])
    assert minirc.softmax(x, mask=mask).tolist() == [1, 0]
    mask[:] = ~mask
    assert minirc.softmax(x, mask=mask).tolist() == [0, 1]


class Normalised(optim.SGD):
    """A rule that would be wrong on several parameters at once."""

    def direction(self, grad, state):
        return grad / (grad * grad).sum() ** 0.5


OPTIMIZERS = {
    "SGD": lambda model: optim.SGD(model.parameters(), 0.1, momentum=0.9, weight_decay=0.1),
    "AdamW": lambda model: optim.AdamW(
        [{"params": model.parameters()[:3]}, {"params": model.parameters()[3:], "lr": 0.1}]
    ),
    "Muon": lambda model: optim.Muon(model, 0.01, 0.02, weight_decay=0.1),
    "your own": lambda model: Normalised(model.parameters(), 0.1),
}


@pytest.mark.parametrize("kind", OPTIMIZERS)
@pytest.mark.parametrize("most_padded", [0, 2**22])
def test_parameters_that_are_updated_together_move_as_they_would_alone(
    kind, most_padded, device, monkeypatch
):
    monkeypatch.setattr(bundles, "MOST_PADDED", most_padded)

    def trained(device, verdicts):
        minirc.seed(0)
        layers = nn.GRUCell(40, 32), nn.Linear(33, 70), nn.Linear(70, 33), nn.LayerNorm(3)
        model = nn.Sequential(*layers).astype(np.float64).to(device)
        optimizer = OPTIMIZERS[kind](model)
        with minirc.fast(verdicts):
            for step in range(3):
                for p in model.parameters()[step == 0 :]:  # the first has had one step fewer
                    p.grad = minirc.randn(*p.shape, dtype=p.dtype, device=device).data
                optimizer.step()
        return model.state_dict() | optimizer.state_dict()

    expected, found = trained("cpu", {}), trained(device, verdicts := {})
    assert found.keys() == expected.keys()
    for name, values in found.items():
        np.testing.assert_allclose(values, expected[name], atol=1e-10, strict=True)
    if device == "cuda":
        [bundled] = verdicts.values()
        assert set(bundled.values()) == {kind != "your own"}


@pytest.mark.parametrize("norm", [1.0, 100.0])
def test_clipping_is_the_same_on_every_device(norm, device):
    parameters = [nn.Parameter(np.zeros(shape, "f")).to(device) for shape in [(), (2, 2)]]
    for p, values in zip(parameters, [3.0, [[0, 4.0], [0, 0]]], strict=True):
        p.grad = Tensor(values).to(device).data
    assert optim.clip_grad_norm(parameters, norm) == 5
    scale = min(1, norm / 5)
    assert Tensor(parameters[0].grad).item() == pytest.approx(3 * scale)
    np.testing.assert_allclose(Tensor(parameters[1].grad).numpy(), [[0, 4 * scale], [0, 0]])


@pytest.mark.slow
@pytest.mark.parametrize("command", ["train", "lm train"])
def test_a_run_resumes_exactly_on_its_device_and_goes_on_on_the_other(
    command, device, tmp_path, capsys
):
    flags = ["--batch-size=2", "--dropout=0.2"]
    if command == "train":
        toy = write_toy_file(tmp_path / "toy.json", 2)
        flags += [f"--train={toy}", "--preset=best", "--hidden=32", "--crop=0"]
    else:
        flags += [f"--text={ROOT / 'LICENSE'}", "--dim=32", "--context=4", "--num-layers=1"]

    def weights(name, *sittings):
        for number, (where, steps) in enumerate(sittings):
            words = [f"--out={tmp_path / name}", f"--device={where}", f"--steps={steps}"]
            more = ["--resume"] if number else [*flags, "--cooldown=0"]
            assert main([*command.split(), *words, *more]) == 0
        output = capsys.readouterr()
        assert "runs as it is written" not in output.err
        assert json.loads(output.out.splitlines()[-1])["step"] > 0
        return Checkpoint.load(tmp_path / name / "latest.safetensors").weights

    whole = weights("whole", (device, 4))
    np.testing.assert_equal(weights("resumed", (device, 2), (device, 4)), whole)
    for name, values in weights("moved", ("cpu", 1), (device, 3), ("cpu", 4)).items():
        assert np.median(abs(values - whole[name])) < 1e-5 or name.endswith("key.bias"), name


@pytest.mark.slow
def test_another_plugins_warning_does_not_stop_the_suite_and_a_tests_own_fails_it(tmp_path):
    (tmp_path / "noisy.py").write_text(
        "import warnings, pytest\n"
        "def pytest_configure(config):\n"
        "    warnings.warn(pytest.PytestWarning('benchmarks are disabled'))\n"
        "def pytest_runtest_call(item):\n"
        "    warnings.warn('in a test')\n",
        "utf-8",
    )
    test = ROOT / "tests" / "test_requirements.py"
    command = [sys.executable, "-m", "pytest", "-p", "noisy", "-p", "no:cacheprovider", "-x", test]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == pytest.ExitCode.TESTS_FAILED, done.stderr
    assert "UserWarning: in a test" in done.stdout
