import math

import numpy as np
import pytest

import minirc
from minirc import Tensor, nn, optim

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
        (lambda p: [{"params": [p], "betas": (0, 0)}], "betas"),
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
