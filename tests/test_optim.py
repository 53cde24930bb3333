import math

import numpy as np
import pytest

import minirc
from minirc import Tensor, nn, optim
from minirc.optim import bundles

MAKERS = [lambda p: optim.SGD(p, 0.1, momentum=0.5), lambda p: optim.Adam(p, np.float64(0.1))]


def descend(optimizer, w, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        ((w - [1, -2]) ** 2).sum().backward()
        optimizer.step()


@pytest.mark.parametrize("make", MAKERS)
def test_a_bowl_is_descended_in_float32(make, device):
    w = nn.Parameter(Tensor([0.0, 0.0]).to(device).data)
    descend(make([w]), w, 150)
    np.testing.assert_allclose(w.numpy(), [1, -2], atol=0.01)
    assert w.dtype == np.float32


@pytest.mark.parametrize("make", MAKERS)
def test_a_restored_optimizer_goes_on_bit_for_bit(make, device):
    w = nn.Parameter(Tensor([0.0, 0.0]).to(device).data)
    descend(optimizer := make([w]), w, 3)
    twin = nn.Parameter(w.data.copy())
    (restored := make([twin])).load_state_dict(optimizer.state_dict())
    descend(optimizer, w, 3)
    descend(restored, twin, 3)
    np.testing.assert_array_equal(twin.numpy(), w.numpy())


def test_adams_first_step_is_the_learning_rate_whatever_the_gradient():
    w = nn.Parameter([0.0, 0.0])
    w.grad = np.array([1e-3, -50], np.float32)
    optim.Adam([w], lr=0.01).step()
    np.testing.assert_allclose(w.data, [-0.01, 0.01], rtol=1e-4)


def test_an_optimizer_with_nothing_to_train_is_refused():
    with pytest.raises(ValueError, match="no parameter"):
        optim.Adam([Tensor([1.0])])


@pytest.mark.parametrize(
    ("scale", "after"), [(1, [0.6, 0.8]), (0.1, [0.3, 0.4]), (1e30, [0.6, 0.8])]
)
def test_clipping_scales_all_gradients_together(scale, after):
    a, b = nn.Parameter([0.0]), nn.Parameter([0.0])
    a.grad, b.grad = np.float32([3 * scale]), np.float32([4 * scale])
    assert optim.clip_grad_norm([a, b, a], 1.0) == pytest.approx(5 * scale)
    np.testing.assert_allclose([*a.grad, *b.grad], after, rtol=1e-6)


def test_clipping_reports_a_gradient_that_is_not_finite():
    w = nn.Parameter([0.0, 0.0])
    w.grad = np.float32([np.inf, 1])
    assert optim.clip_grad_norm([w], 1.0) == math.inf
    assert w.grad[1] == 1


def test_schedules():
    assert [optim.warmup_schedule(step, 4) for step in (1, 2, 4, 16)] == [0.25, 0.5, 1, 0.5]
    assert [optim.cooldown_schedule(done, 0.5) for done in (0, 0.5, 0.75, 1.1)] == [1, 1, 0.5, 0]
    assert optim.cooldown_schedule(1, 0) == 1


def test_a_parameter_that_is_unfrozen_later_moves_and_is_restored():
    def build(frozen):
        a, b = nn.Parameter([0.0, 0.0], requires_grad=not frozen), nn.Parameter([0.0, 0.0])
        return optim.Adam([a, b], lr=0.1), a, b

    optimizer, a, b = build(frozen=True)
    descend(optimizer, b, 2)
    assert optimizer.state_dict()["0.steps"] == 2  # b's number, as in every stored run
    a.requires_grad = True
    descend(optimizer, a, 1)
    np.testing.assert_allclose(a.data, [0.1, -0.1], rtol=1e-5)
    for frozen in (False, True):
        (restored := build(frozen)[0]).load_state_dict(optimizer.state_dict())
        assert [state["steps"] for state in restored.state] == [1, 2]


def test_groups_keep_their_proportions_under_a_schedule():
    a, b = nn.Parameter([1.0]), nn.Parameter([1.0])
    optimizer = optim.SGD([{"params": [a]}, {"params": b, "lr": 0.2, "weight_decay": 1}], lr=0.1)
    optimizer.lr = 0
    optimizer.lr = 0.05
    (a + b).backward()
    optimizer.step()
    assert (a.item(), b.item()) == pytest.approx((0.95, 0.8))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (lambda p: p, "a list of Tensors"),
        (lambda p: [p * 0.01], "the result of multiply"),
        (lambda p: [{"params": [p]}, {"params": [p]}], "two of"),
        (lambda p: [{"params": [p], "momentum": 0.9}], "momentum"),
    ],
)
def test_what_would_never_move_as_meant_is_refused(given, message):
    with pytest.raises((TypeError, ValueError), match=message):
        optim.AdamW(given(nn.Parameter([1.0])))


def test_muon_moves_each_gate_equally_far_in_all_directions(device):
    model = nn.GRUCell(40, 32).to(device)
    before, optimizer = model.state_dict(), optim.Muon(model, lr=0.001, matrix_lr=0.1)
    model(
        minirc.randn(64, 40, device=device), minirc.randn(64, 32, device=device)
    ).sin().sum().backward()
    optimizer.step()
    for gate in np.split(model.weight_x.numpy() - before["weight_x"], 3, axis=1):
        lengths = np.linalg.svd(gate, compute_uv=False)
        assert 0.06 < lengths.min() < lengths.max() < 0.125
    assert (
        (model.weight_x.data - Tensor(before["weight_x"]).to(device).data) * model.weight_x.grad
    ).sum() < 0
    np.testing.assert_allclose(abs(model.bias_x.numpy() - before["bias_x"]), 0.001, rtol=1e-3)


@pytest.mark.parametrize("rates", [[0, 0.01], [0.01, 0], [0.2, 0.01]])
def test_scaling_the_rate_scales_every_group(rates):
    groups = [{"params": [nn.Parameter([1.0])], "lr": lr} for lr in rates]
    optimizer = optim.SGD(groups, lr=1)
    optimizer.lr *= 0.5
    assert [group["lr"] for group in optimizer.param_groups] == [lr / 2 for lr in rates]
    optimizer.param_groups[0]["lr"] = 0.4  # a rate that is set by hand is not lost either
    optimizer.lr *= 0.5
    assert [group["lr"] for group in optimizer.param_groups] == [0.2, rates[1] / 4]


def moved(make, change=lambda optimizer: None):
    minirc.seed(0)
    layer = nn.Linear(32, 32)
    change(optimizer := make(layer))
    minirc.seed(1)
    for _ in range(3):
        optimizer.zero_grad()
        layer(minirc.randn(5, 32)).sin().sum().backward()
        optimizer.step()
    return np.concatenate([p.data.ravel() for p in layer.parameters()])


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (optim.SGD, "momentum", 0.5),
        (optim.SGD, "weight_decay", 0.5),
        (optim.Adam, "betas", (0.5, 0.6)),
        (optim.AdamW, "eps", 0.5),
    ],
)
def test_an_option_does_the_same_wherever_it_is_set(kind, name, value):
    def usual(layer):
        return kind(layer.parameters(), 0.1)

    def given(layer):
        return kind(layer.parameters(), 0.1, **{name: value})

    expected = moved(given)
    assert not np.allclose(expected, moved(usual))
    for found in (
        moved(lambda layer: kind([{"params": layer.parameters(), name: value}], 0.1)),
        moved(usual, lambda optimizer: optimizer.param_groups[0].update({name: value})),
        moved(usual, lambda optimizer: setattr(optimizer, name, value)),
        moved(usual, lambda o: o.load_state_dict(given(nn.Linear(32, 32)).state_dict())),
    ):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda o: o.param_groups[0].update(momentum=0.5), "may have lr, betas"),
        (lambda o: o.param_groups[0].update(lr=-1), "lr must be 0 or more"),
        (lambda o: o.param_groups[0]["params"].append(nn.Parameter([1.0])), "cannot change"),
        (lambda o: o.load_state_dict(optim.SGD(o.parameters, 1).state_dict()), "another kind"),
    ],
)
def test_a_change_that_would_be_ignored_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        moved(lambda layer: optim.Muon(layer, 0.1, 0.1), change)


def test_a_saved_state_restores_the_rates_and_their_proportions():
    def build(*rates):
        return optim.Adam([{"params": [nn.Parameter([1.0])], "lr": lr} for lr in rates])

    saved, restored = build(0.1, 0.3), build(1, 1)
    for lr in (0.05, 0):
        saved.lr = lr
        restored.load_state_dict(saved.state_dict())
        assert [group["lr"] for group in restored.param_groups] == pytest.approx([lr, 3 * lr])
    restored.lr = 0.2
    assert restored.param_groups[1]["lr"] == pytest.approx(0.6)


@pytest.mark.parametrize("width", [16, 32])
def test_muons_weight_decay_reaches_every_weight(width):
    model = nn.Sequential(nn.Embedding(3, width), nn.LSTM(width, width), nn.Linear(width, width))
    before, optimizer = model.state_dict(), optim.Muon(model, 0.1, 0.2, weight_decay=0.5)
    for parameter in model.parameters():
        parameter.grad = np.zeros_like(parameter.data)
    optimizer.step()
    for name, after in model.state_dict().items():
        is_muons = width == 32 and "weight" in name and not name.startswith("layers.0")
        np.testing.assert_allclose(after, before[name] * (0.9 if is_muons else 0.95), rtol=1e-5)


def test_a_state_in_which_adam_had_an_lstms_matrices_loads_into_muon():
    model = nn.Sequential(nn.Linear(32, 32), nn.LSTM(32, 32))
    matrix, *adams = model.parameters()
    state = {f"{i}.mean": p.data for i, p in enumerate(adams)} | {"5.velocity": matrix.data}
    (optimizer := optim.Muon(model, 0.1, 0.1)).load_state_dict(state)
    for parameter, own in zip(optimizer.parameters, optimizer.state, strict=True):
        np.testing.assert_array_equal(*own.values(), parameter.data)


def test_a_step_without_any_gradient_says_so_and_its_advice_works():
    model = nn.MultiheadAttention(4, 2)
    optimizer = optim.SGD(model.parameters(), 0.1)
    with pytest.warns(UserWarning, match="no parameter has a gradient. Call zero_grad") as caught:
        optimizer.step()
    assert caught[0].filename == __file__
    nn.add_lora(model, 2)
    model(Tensor(np.ones((1, 2, 4), np.float32)))[0].sum().backward()
    with pytest.warns(UserWarning, match="all frozen.*make a new one"):
        optimizer.step()
    optim.SGD(model.parameters(), 0.1).step()
    assert model.output.up.data.any()


def test_the_cosine_schedule():
    found = [optim.cosine_schedule(progress, 0.2) for progress in (0, 1 / 3, 0.5, 1)]
    assert found == pytest.approx([1, 0.8, 0.6, 0.2])


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_joined_arrays_each_start_at_a_multiple_of_256_bytes(dtype):
    arrays = [np.ones(shape, dtype) * len(shape) for shape in [(3,), (2, 64), (5, 7), (1,)]]
    row = bundles.joined(arrays)
    for view, array in zip(bundles.parted(row, [x.shape for x in arrays]), arrays, strict=True):
        np.testing.assert_array_equal(view, array, strict=True)
        assert (view.ctypes.data - row.ctypes.data) % 256 == 0
