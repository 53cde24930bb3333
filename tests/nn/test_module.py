import re

import numpy as np
import pytest
from mypy import api

import minirc
from minirc import Tensor, nn, optim


class Tied(nn.Module):
    def __init__(self):
        self.first = nn.Linear(2, 2)
        self.rest = [self.first, {"drop": nn.Dropout(0.5), "last": nn.Linear(2, 1, bias=False)}]

    def forward(self, x):
        return self.rest[1]["last"](self.rest[0](self.first(x)))


def test_a_shared_layer_is_listed_and_stepped_once():
    model = Tied()
    assert list(model.state_dict()) == ["first.weight", "first.bias", "rest.1.last.weight"]
    model(Tensor([[1.0, 2.0]])).sum().backward()
    expected = model.first.weight.data - model.first.weight.grad
    optim.SGD(model.parameters() * 2, lr=1.0).step()
    np.testing.assert_array_equal(model.first.weight.data, expected)


def test_train_and_eval_reach_every_layer():
    model = Tied()
    assert not model.eval().rest[1]["drop"].training
    assert model.train().rest[1]["drop"].training


def test_a_state_dict_carries_a_model_across_devices_and_shares_no_memory(device):
    source, target, x = Tied(), Tied().to(device), Tensor([[1.0, 2.0]])
    state, expected = source.state_dict(), source(x).data
    target.load_state_dict(state)
    state["first.weight"][:] = 0
    np.testing.assert_allclose(target(x.to(device)).numpy(), expected, rtol=1e-5)
    np.testing.assert_array_equal(source(x).data, expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"other": np.ones(1)}, "extra .'other'"), ({"rest.1.last.weight": np.ones(3)}, "has shape")],
)
def test_a_state_that_does_not_fit_changes_nothing(change, message):
    model = Tied()
    before = model.state_dict()
    with pytest.raises(ValueError, match=message):
        model.load_state_dict(Tied().state_dict() | change)
    np.testing.assert_equal(model.state_dict(), before)


def test_a_seed_repeats_weights_and_dropout():
    def draw(seed):
        minirc.seed(seed)
        return nn.Dropout()(nn.Linear(8, 8).weight).data.tolist()

    assert draw(1) == draw(1) != draw(2)


def test_attention_is_recorded_by_name_with_its_gradient():
    model, x = nn.Module(), Tensor(np.random.default_rng(0).normal(size=(1, 3, 2)))
    model.layer = nn.BiDAF(2)
    with nn.record_attention(model) as maps:
        output, alpha, _ = model.layer(x, x)
        model.layer(x, x)
        nn.BiDAF(2)(x, x)
    model.layer(x, x)
    output.sum().backward()
    names = ["layer.context_to_question", "layer.question_to_context"]
    assert list(maps) == names + [name + "#2" for name in names]
    assert maps[names[0]] is alpha
    assert alpha.grad.any()


@pytest.mark.slow
def test_a_type_checker_gives_a_call_the_type_of_forward():
    program = (
        "from minirc import Tensor, nn\n"
        "reveal_type(nn.MultiheadAttention(2, 1)(Tensor([1.0]), causal=True))\n"
        "nn.GRU(1, 1)(Tensor([1.0]), casual=True)\n"
    )
    report, _, _ = api.run(["--config-file=", "--follow-imports=silent", "-c", program])
    assert re.search(r'"tuple\[[\w.]*Tensor, [\w.]*Tensor\]"', report)
    assert 'Unexpected keyword argument "casual"' in report


class Projected(nn.Module):
    def __init__(self):
        self.linear, self.scale, self.last = nn.Linear(2, 2), np.sqrt(2), None
        self.projection, self.mean = minirc.randn(2, 2), np.zeros(2, np.float32)
        self.others = ({"order": np.random.default_rng().permutation(2)}, np.zeros(()))

    def forward(self, x):
        self.last = x = self.linear(x) @ self.projection
        self.mean = 0.9 * self.mean + 0.1 * x.data.mean(axis=0)
        return (x - self.mean)[:, self.others[0]["order"]]


def test_what_a_constructor_stores_is_saved_and_moved(device, tmp_path):
    saved, x = nn.Sequential(Projected()).to(device), minirc.randn(3, 2).to(device)
    saved(x)
    names = [name.removeprefix("layers.0.") for name, _ in saved.named_buffers()]
    assert names == ["projection", "mean", "others.0.order", "others.1"]
    minirc.save(saved, tmp_path / "file")
    loaded = minirc.load(nn.Sequential(Projected()), tmp_path / "file").to(device)
    np.testing.assert_array_equal(loaded(x).numpy(), saved(x).numpy())
    kinds = [x.dtype for _, x in loaded.astype(np.float64).named_buffers()]
    assert kinds == [np.float64, np.float64, np.int64, np.float64]
    assert len(loaded.parameters()) == 2


def test_a_state_without_buffers_loads_and_leaves_them():
    model = Projected()
    before = model.state_dict()
    older = {name: p.data for name, p in Projected().named_parameters()}
    model.load_state_dict(older)
    np.testing.assert_equal(model.state_dict(), before | older)
