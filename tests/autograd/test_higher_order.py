import functools

import numpy as np
import pytest

import minirc
from minirc import GradcheckError, Tensor, nn, optim
from minirc.autograd import elementwise
from minirc.course.gradient_checks import layer_checks, primitive_checks
from tests.support.checking import with_twins


def leaf(values):
    return Tensor(np.array(values, float), requires_grad=True)


def test_derivatives_of_any_order_leave_grad_and_the_graph_alone():
    x = leaf(2.0)
    y = found = x**3
    values = []
    for _ in range(5):
        (found,) = minirc.grad(found, [x])
        values.append(found.item())
    assert (values, x.grad) == ([12, 12, 6, 0, 0], None)
    y.backward()
    assert x.grad == 12


def test_results_and_unused_inputs_may_be_asked_for():
    x, unused = leaf([1, 2]), leaf([[5]])
    h = x * x
    found = minirc.grad(h * x, [x, h, unused], grad=[1, 10])
    assert [g.tolist() for g in found] == [[3, 120], [1, 20], [[0]]]
    for arguments, message in [((h, [x]), "single number"), ((h.sum(), [x.detach()]), "on each x")]:
        with pytest.raises((ValueError, RuntimeError), match=message):
            minirc.grad(*arguments)


@pytest.mark.parametrize(
    "check",  # in place of a twin's primitive, minirc.grad runs its layer
    [check for check in primitive_checks() if not check.fn.__module__.startswith("minirc.fused")],
    ids=lambda check: check.name,
)
def test_every_primitive_has_a_right_second_derivative(check):
    minirc.gradcheck(check.fn, *check.inputs, order=2, **check.options)


@pytest.mark.slow
@pytest.mark.parametrize(
    "check",  # one whole reader will do, as each takes many seconds
    [c for c in layer_checks() if c.name == "reader bidaf" or not c.name.startswith("reader")],
    ids=lambda check: check.name,
)
def test_every_layer_has_a_right_second_derivative(check):
    minirc.gradcheck(check.fn, *check.inputs, order=2, **check.options)


@pytest.mark.parametrize("check", layer_checks(), ids=lambda check: check.name)
@with_twins()
@pytest.mark.slow
def test_grad_is_what_backward_gives(check, device):
    owner = getattr(check.fn, "__self__", check.fn)
    parameters = owner.astype(np.float64).to(device).parameters() if hasattr(owner, "to") else []
    parameters = [parameter for parameter in parameters if parameter.requires_grad]
    floats = [getattr(x, "dtype", None) == np.float64 for x in check.inputs]
    inputs = [leaf(x).to(device) if f else x for x, f in zip(check.inputs, floats, strict=True)]
    wanted = [x.retain_grad() for x in (*inputs, *parameters) if isinstance(x, Tensor)]
    output = check.fn(*inputs, **check.options)
    loss = (output[0] if isinstance(output, tuple) else output).sin().sum()
    found = minirc.grad(loss, wanted)
    for x in wanted:
        x.grad = None
    loss.backward()
    for x, gradient in zip(wanted, found, strict=True):
        expected = 0 if x.grad is None else Tensor(x.grad).numpy()
        np.testing.assert_allclose(gradient.numpy(), expected, atol=1e-9)


def test_a_fused_layer_may_be_given_what_its_own_weight_made():
    layer = nn.LayerNorm(3)
    with with_twins():
        minirc.gradcheck(
            lambda layer: layer(layer(layer.weight * [1, 2, 4])).tanh(), layer, order=2
        )


def test_a_fused_layer_is_run_again_with_the_same_draws_or_is_refused():
    dropout, x = nn.Dropout(), leaf(np.ones(50))
    with with_twins():
        y = dropout(x)
    assert minirc.grad(y.sum(), x)[0].tolist() == y.tolist()
    dropout.eval()
    with pytest.raises(RuntimeError, match="Run the forward pass again"):
        minirc.grad(y.sum(), x)


def test_a_gradient_penalty_trains():
    model = nn.Sequential(nn.Linear(2, 8), minirc.tanh, nn.Linear(8, 1))
    optimizer, x = optim.Adam(model.parameters(), 0.03), minirc.randn(16, 2, requires_grad=True)
    penalties = []
    for _ in range(60):
        (slopes,) = minirc.grad(model(x).sum(), [x])
        penalty = (((slopes**2).sum(axis=1).sqrt() - 1) ** 2).mean()
        optimizer.zero_grad()
        penalty.backward()
        optimizer.step()
        penalties.append(penalty.item())
    assert penalties[-1] < 0.02 < 0.3 < penalties[0]


def test_a_users_primitive_needs_a_rule_and_a_wrong_one_is_caught():
    @minirc.primitive
    def cube(x, *, scale):
        return scale * x**3, lambda grad: grad * 3 * scale * x**2

    x = leaf([1, 2])
    with pytest.raises(NotImplementedError, match=r"primitive cube.*gradient_rule\(cube\)"):
        minirc.grad(cube(x, scale=2).sum(), [x])
    assert minirc.grad((cube(leaf([1]), scale=2) * x).sum(), [x])[0].tolist() == [
        2,
        2,
    ]  # off the way

    check = functools.partial(minirc.gradcheck, cube, x, scale=2, order=2)
    minirc.gradient_rule(cube)(lambda grad, y, x, scale: grad * 3 * scale * x**2)
    check()
    for rule, error, message in [
        (lambda grad, y, x, scale: grad * scale * x**2, RuntimeError, "a different gradient"),
        (lambda grad, y, x, scale: grad * 3 * scale * x.data**2, GradcheckError, "derivative 2"),
        (lambda grad, y, x, scale: grad.data * 3 * scale * x**2, GradcheckError, "grad of output"),
        (lambda grad, y, x, scale: grad.data, TypeError, "return a Tensor"),
    ]:
        minirc.gradient_rule(cube)(rule)
        with pytest.raises(error, match=message):
            check()


def test_an_edited_primitive_is_not_differentiated_by_its_old_rule(monkeypatch):
    def leaky(x):
        return np.maximum(x, x / 10), lambda grad: grad * np.where(x > 0, 1, 0.1)

    monkeypatch.setattr(elementwise.relu, "forward", leaky)
    with pytest.raises(RuntimeError, match="rule of relu"):
        minirc.grad((x := leaf(-1)).relu(), [x])
