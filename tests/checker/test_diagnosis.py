"""A wrong gradient fails, with the right primitive, place and cause."""

import inspect
import pickle

import numpy as np
import pytest

import minirc
from minirc import GradcheckError, Tensor, gradcheck, nn, primitive
from minirc.autograd.support.modes import switched
from minirc.checker import search_seconds


@pytest.fixture(autouse=True)
def without_source():
    """These tests are of what the numbers show. test_locating.py has the rest."""
    with switched(search_seconds, 0):
        yield


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def failure(fn, *inputs, **options):
    with pytest.raises(GradcheckError) as caught:
        gradcheck(fn, *inputs, **options)
    return caught.value


def faulty(forward, backward):
    """A primitive whose gradient is `backward(grad, *arrays)`."""

    @primitive
    def suspect(*xs):
        return forward(*xs), lambda grad: backward(grad, *xs)

    return suspect


def soft(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def norm(x):
    return (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)


def one_entry(g, x):
    result = g * np.cos(x)
    result.flat[x.size // 3] *= 1.01
    return result


@primitive
def cube(x):
    return x * x * x, lambda grad: -3 * x * x * grad


CAUSES = [
    ("zero gradient", soft, lambda g, x: 0 * g, [(2, 3)]),
    ("zero gradient", norm, lambda g, x: 0 * g, [(2, 3)]),
    ("flipped sign", np.cos, lambda g, x: g * np.sin(x), [(3,)]),
    ("constant factor", np.square, lambda g, x: g * x, [()]),
    ("constant factor", np.sin, lambda g, x: 1.01 * g * np.cos(x), [(40, 50)]),
    ("upstream gradient left out", np.sin, lambda g, x: np.cos(x), [(3,)]),
    ("derivative left out", np.sin, lambda g, x: g, [(3,)]),
    ("swapped gradients", np.multiply, lambda g, a, b: (g * a, g * b), [(3,), (3,)]),
    ("transpose", np.matmul, lambda g, a, b: (g @ b.T, g.T @ a), [(3, 3), (3, 3)]),
    ("constant factor", np.add, lambda g, a, b: (g, 2 * g), [(3,), (3,)]),
    ("transpose", np.transpose, lambda g, x: g.reshape(x.shape), [(2, 3)]),
    ("randomness", lambda x: x * np.random.rand(3), lambda g, x: g * np.random.rand(3), [(3,)]),
    ("NaN", np.sin, lambda g, x: g * np.nan, [(3,)]),
    ("write in place", lambda x: 2 * x, lambda g, x: np.multiply(g, 2, out=g), [(3,)]),
    ("write in place", lambda x: np.multiply(x, 2, out=x), lambda g, x: 2 * g, [(3,)]),
    (None, np.sin, lambda g, x: g * np.sin(x), [(2, 5)]),
    (None, np.sin, lambda g, x: g * np.sin(x), [()]),
    (None, soft, lambda g, x: soft(x) * g + 1, [(3, 4)]),
    (None, np.tanh, lambda g, x: g * (1 - np.tanh(x) ** 2) ** 2, [(3, 4)]),
    (None, np.sin, one_entry, [(2, 5)]),
    (None, np.sin, lambda g, x: None, [(3,)]),
]


@pytest.mark.parametrize(("cause", "forward", "backward", "shapes"), CAUSES)
def test_the_cause_is_named_where_there_is_evidence(cause, forward, backward, shapes):
    inputs = [normal(*shape, seed=i) for i, shape in enumerate(shapes)]
    error = failure(faulty(forward, backward), *inputs)
    assert (error.primitive, error.cause) == ("suspect", cause)
    assert ("Likely cause" in str(error)) == (cause is not None)


@pytest.mark.parametrize("name", ["`p`", "`cache['p']`"])
def test_a_write_into_what_the_forward_saved_is_named(name):
    rows, targets = np.arange(3), [2, 0, 1]

    @primitive
    def cross_entropy(x):
        p = soft(x)
        cache = {"p": p}

        def direct(grad):
            p[rows, targets] -= 1
            return grad * p

        def from_cache(grad):
            cache["p"][rows, targets] -= 1
            return grad * cache["p"]

        return -np.log(p[rows, targets]).sum(), direct if name == "`p`" else from_cache

    error = failure(cross_entropy, normal(3, 4))
    assert (error.primitive, error.cause) == ("cross_entropy", "write in place")
    assert f"changes {name}, which its forward saved" in error.summary


def test_a_backward_may_reuse_a_buffer_and_may_return_a_list():
    @primitive
    def product(a, b):
        buffer = np.empty_like(a)
        return a @ b, lambda grad: [np.matmul(grad, b.T, out=buffer), a.T @ grad]

    assert gradcheck(product, normal(2, 3), normal(3, 4)).slopes == 18


def test_a_factor_that_fits_only_at_this_input_is_not_named():
    assert failure(faulty(np.square, lambda g, x: g * x * x), np.full(4, 3.0)).cause is None


def test_a_primitive_deep_in_a_model_is_named_with_its_line_and_numbers(device):
    class Model(nn.Module):
        def __init__(self):
            self.below, self.above = nn.Linear(3, 4), nn.GRU(4, 2)

        def forward(self, x):
            return self.above(cube(self.below(x)))

    with switched(search_seconds, 60):
        error = failure(Model().to(device), Tensor(normal(2, 5, 3)).to(device))
    line = inspect.getsourcelines(cube.forward)[1]
    assert (error.primitive, error.file, error.line) == ("cube", __file__, line)
    assert (error.input, len(error.index), error.cause) == ("x", 3, "flipped sign")
    assert error.analytic == pytest.approx(-error.numeric)
    assert f'File "{__file__}", line {line + 2}' in str(error)
    assert "below.weight" in str(error)
    assert "above" not in str(error)
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


@pytest.mark.parametrize("shape", [(3, 4), (200, 300)])
def test_one_entry_that_is_1_percent_off_is_found(shape):
    x = normal(*shape)
    error = failure(faulty(np.sin, one_entry), x)
    assert error.index == np.unravel_index(x.size // 3, shape)
    assert error.analytic / error.numeric == pytest.approx(1.01)


slightly_off = faulty(np.sin, lambda g, x: 1.01 * g * np.cos(x))


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: x + 1e-12 * slightly_off(x),
        lambda x: 1e30 + slightly_off(x),
        lambda x: (100 * slightly_off(x) + 500).tanh(),
        lambda x: cube(cube(x)),
        faulty(lambda x: 1e-30 * np.sin(x), lambda g, x: 1.01e-30 * g * np.cos(x)),
        lambda x: faulty(np.exp, lambda g, x: 1.01 * g * np.exp(x))(x - 100),
        faulty(lambda x: 1e30 * np.sin(x), lambda g, x: 1.01e30 * g * np.cos(x)),
        faulty(lambda x: 1e8 + np.sin(x), lambda g, x: 1.01 * g * np.cos(x)),
        faulty(lambda x: 1 + 1e-10 * x, lambda g, x: 1.01e-10 * g),
        faulty(lambda x: 1 + 1e-12 * x, lambda g, x: 0 * g),
        faulty(lambda x: np.sin(1e6 * x), lambda g, x: 1.01e6 * g * np.cos(1e6 * x)),
    ],
)
def test_no_scale_and_no_second_mistake_hides_a_wrong_gradient(fn):
    assert failure(fn, normal(5)).primitive in ("suspect", "cube")


@pytest.mark.parametrize("size", [1e-20, 1e20])
def test_tiny_and_huge_inputs_hide_nothing(size):
    error = failure(faulty(np.log, lambda g, x: 1.01 * g / x), size * np.array([1.0, 2.0]))
    assert error.cause == "constant factor"


@pytest.mark.parametrize("copies", [1, 200])
def test_a_huge_entry_does_not_hide_a_tiny_one(copies):
    suspect = faulty(np.exp, lambda g, x: g * np.exp(x) * np.where(x < 0, 1.01, 1))
    error = failure(suspect, np.tile([-30.0, 30.0], copies))
    assert error.primitive == "suspect"
    assert error.index[0] % 2 == 0
    assert error.analytic / error.numeric == pytest.approx(1.01)


def test_a_slope_that_rounding_swallows_is_not_passed():
    assert failure(faulty(lambda x: x + 1e15, lambda g, x: 1.01 * g), normal(3)).cause == "rounding"
    assert failure(faulty(lambda x: x + 1e20, lambda g, x: 0 * g), normal(3)).cause == "rounding"
    assert failure(faulty(lambda x: 1e-30 * x, lambda g, x: 0 * g), normal(3)).cause == "rounding"


@pytest.mark.parametrize(
    "backward",
    [
        lambda g, x: g * np.where(x == 0, 5, x > 0),  # outside the two slopes
        lambda g, x: g * np.where(x == 0, -1, x > 0),
        lambda g, x: 0 * g,  # between them at 0, but wrong beside it
        lambda g, x: g,
        lambda g, x: 0.5 * g,
    ],
)
@pytest.mark.parametrize("size", [1, 300])
def test_a_kink_is_no_excuse(backward, size):
    relu = faulty(lambda x: np.maximum(x, 0), backward)
    assert failure(relu, np.zeros(size)).primitive == "suspect"


def test_a_tie_may_not_multiply_the_gradient():
    greedy = faulty(np.max, lambda g, x: g * (x == x.max()))
    error = failure(greedy, np.array([4.0, 4.0, 1.0]))
    assert error.cause == "tie"


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: Tensor(x.data * 2),
        lambda x: Tensor(x.data * 2, requires_grad=True) * 3,
        lambda x: x.numpy() * 2,
        lambda x: (x * 2, x.detach()),
        lambda x: x * x.detach(),
        lambda x: x + x.sum().item(),
        lambda x: (x - x.data[0]).relu() + x.detach(),
    ],
)
def test_a_cut_graph(fn):
    error = failure(fn, normal(3))
    assert (error.cause, error.primitive) == ("cut graph", None)


def test_a_cut_parameter_is_named_with_the_place_of_the_cut():
    class Gate(nn.Module):
        def __init__(self):
            self.inner = nn.Linear(3, 3)

        def forward(self, x):
            return x @ self.inner.weight + self.inner.bias.data

    error = failure(Gate(), normal(2, 3))
    assert (error.input, error.cause) == ("inner.bias", "cut graph")
    assert "`b` of `add`" in str(error)


@pytest.mark.parametrize("inputs", [(), (np.arange(3),), ([1, 2], "text")])
def test_no_input_to_check(inputs):
    assert failure(lambda *_: Tensor(1.0), *inputs).cause == "no input"


def test_nan_is_traced_to_where_it_arises():
    error = failure(lambda x: x.log().tanh() * 2, np.array([1.0, -1.0]))
    assert (error.primitive, error.cause) == ("log", "NaN")
    error = failure(lambda x: minirc.where(x.data > 0, (x * 2).sqrt(), 0), np.array([1.0, -1.0]))
    assert (error.primitive, error.cause, error.index) == ("sqrt", "NaN", (1,))
    assert "`x`" in str(failure(lambda x: x * 2, np.array([np.nan])))


def test_randomness_that_cannot_be_held_still_is_named():
    rng = np.random.default_rng(0)
    assert failure(lambda x: x * rng.random(3), normal(3)).cause == "randomness"
