"""What people write after PyTorch or NumPy does the right thing, or says why not."""

import copy
import operator
import pickle
import re

import numpy as np
import pytest

import minirc
from minirc import ShapeError, Tensor, nn, optim
from minirc.autograd.habits import INSTEAD
from minirc.autograd.support.device import to_device


def leaf(values):
    return Tensor(values, requires_grad=True)


def test_updates_under_no_grad_move_the_weights(device):
    model = nn.Linear(2, 1).to(device)
    before = model.state_dict()
    (loss := model(minirc.ones(2, device=device)).sum()).backward(retain_graph=True)
    with minirc.no_grad():
        for p in model.parameters():
            p -= 0.1 * p.grad
        model.weight *= 2
        model.bias[0] += 1
    after = model.state_dict()
    np.testing.assert_allclose(after["weight"], 2 * (before["weight"] - 0.1), rtol=1e-6)
    np.testing.assert_allclose(after["bias"], before["bias"] + 0.9, rtol=1e-6)
    with pytest.raises(RuntimeError, match="changed after the forward pass"):
        loss.backward()


def test_plus_equals_in_a_graph_or_a_layer_leaves_the_parameter_alone():
    class Residual(nn.Module):
        def __init__(self):
            self.start = nn.Parameter([1.0])

        def forward(self, x):
            h = self.start
            h += x
            x *= h
            return x

    layer, x = Residual(), leaf([2.0])
    layer(x).backward()
    with minirc.no_grad():
        assert layer(x).item() == 6
        minirc.gradcheck(layer.forward, x)
    assert (layer.start.item(), x.item(), x.grad, layer.start.grad) == (1, 2, 5, 2)


def test_an_update_without_no_grad_gets_a_warning():
    model = nn.Linear(1, 1)
    model(Tensor([1.0])).backward()
    p = model.weight
    with pytest.warns(UserWarning, match="no_grad"):
        p -= 0.1 * p.grad
    with pytest.warns(UserWarning, match="bias is no longer a Parameter"):
        model.bias -= 1


def test_entries_are_assigned_only_on_a_leaf_under_no_grad():
    x = leaf([1.0, 2.0, 3.0])
    h = x * 2
    with minirc.no_grad():
        x[x > 1] = Tensor(0.0)
        with pytest.raises(RuntimeError, match="masked_fill"):
            h[0] = 1
    with pytest.raises(RuntimeError, match="no_grad"):
        x[0] = 5
    assert x.tolist() == [1, 0, 0]


@pytest.mark.parametrize("name", ["lt", "le", "gt", "ge", "eq", "ne"])
def test_comparisons_give_boolean_arrays(name, device):
    how, a, b = getattr(operator, name), np.array([0.0, 5.0, 7.0]), np.array([5.0, 5.0, 0.0])
    x = leaf(a).to(device)
    for ours, theirs in [(b, b), (5, 5), (Tensor(b).to(device), b), (list(b), b)]:
        np.testing.assert_array_equal(to_device(how(x, ours), "cpu"), how(a, theirs), strict=True)
        np.testing.assert_array_equal(to_device(how(ours, x), "cpu"), how(theirs, a), strict=True)


def test_comparisons_make_masks():
    x = Tensor([0.0, 5.0])
    assert minirc.softmax(x, mask=x != 0).tolist() == [0, 1]
    assert minirc.where(x == 0, -1, x).tolist() == [-1, 5]
    assert x[x != Tensor(0.0)].tolist() == [5]
    assert (x == x * 1).all() is np.True_
    assert ((x == x * 1).mean(), 5 in x, 4 in x) == (1, True, False)
    with pytest.raises(ValueError, match="could not be broadcast"):
        minirc.softmax(x, mask=x == minirc.ones(3))
    with pytest.raises(TypeError, match="x != 0"):
        minirc.softmax(x, mask=x)


def test_tensors_are_still_found_by_identity():
    alike = [nn.Parameter(np.zeros(shape)) for shape in [(1,), (1,), (2,), (2,), (3,)]]
    assert [p in alike[1::2] for p in alike] == [False, True, False, True, False]
    assert [{p: i for i, p in enumerate(alike)}[p] for p in alike] == [0, 1, 2, 3, 4]
    assert alike[1] not in [alike[0], None, "a", *alike[2:]]
    assert Tensor(2.0) * 2 == Tensor(4.0)
    assert Tensor(4.0) in [Tensor(2.0) * 2]
    assert max(Tensor(1.0), Tensor(3.0)).item() == 3


@pytest.mark.parametrize("kind", [Tensor, nn.Parameter])
def test_several_entries_are_neither_true_nor_false(kind):
    a, b = kind([1.0, 2.0]), kind([1.0, 2.0])
    for comparison in (a == a, a == b, a != b, a < b):
        with pytest.raises(ValueError, match=r"ambiguous\. Use a\.any\(\) or a\.all"):
            bool(comparison)


@pytest.mark.parametrize(
    ("given", "use", "expected"),
    [
        (np.array([0]), lambda x, i: x[i], [1, 0, 0]),
        ([0], lambda x, i: x[i], [1, 0, 0]),
        ([0], lambda x, i: x[None][0, i], [1, 0, 0]),
        (np.array([True, False, False]), lambda x, mask: minirc.where(mask, x, 0), [1, 0, 0]),
        (np.float32([3, 0, 0]), lambda x, factors: x * factors, [3, 0, 0]),
    ],
)
def test_an_array_that_is_changed_after_the_forward_pass_changes_no_gradient(given, use, expected):
    given = copy.copy(given)
    y = use(x := leaf([1.0, 2.0, 3.0]), given).sum()
    given[0] = 0 if given[0] else 2
    y.backward()
    assert x.grad.tolist() == expected


def test_nor_do_a_layers_ids_or_mask():
    ids, mask, embedding, gru = (
        np.array([[0, 1]]),
        np.array([[True, False]]),
        nn.Embedding(3, 1),
        nn.GRU(1, 1),
    )
    y = gru(embedding(ids), mask).sum()
    ids[0, 0], mask[0] = 2, [False, True]
    y.backward()
    assert (embedding.weight.grad[:, 0] != 0).tolist() == [True, False, False]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_of_a_result_stays_in_the_graph(duplicate):
    h = (x := leaf(1.0)) * 2
    (h + duplicate(h)).backward()
    assert x.grad == 4


def test_a_copied_or_pickled_layer_is_a_layer_of_its_own():
    layer = nn.Linear(1, 1)
    layer.weight.version += 10**9  # as in a process that has run for longer
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        twin(Tensor([2.0])).backward()
        assert (type(twin.weight), twin.weight.grad, layer.weight.grad) == (nn.Parameter, 2, None)
        assert not np.shares_memory(twin.weight.data, layer.weight.data)


def test_whole_numbers_keep_their_digits_beside_float64():
    x = Tensor(np.ones(1))
    for number in (16777217, np.int64(16777217), [16777217]):
        assert (x * number).item() == minirc.where([False], x, number).item() == 16777217


def test_float16_is_summed_and_scaled_in_float32():
    x, bias = leaf(np.ones((70_000, 2), np.float16)), leaf(np.zeros(2, np.float16))
    (y := x[:, 0].mean()).backward()
    assert (y.item(), y.dtype, x.grad[0, 0]) == (1, np.float16, np.float16(1 / 70_000))
    (x[:4096] + bias).sum().backward()
    assert bias.grad.tolist() == x[:4096].sum(0).tolist() == [4096, 4096]
    assert (x[0, 0] * 60_000 / 120_000).item() == 0.5
    assert minirc.softmax(x[:, 0]).data.all()
    assert nn.cross_entropy(x, np.zeros(70_000, int)).item() == pytest.approx(np.log(2), 1e-3)


def test_adam_in_float16_stays_finite():
    w = nn.Parameter(np.ones(2, np.float16))
    w.grad = np.float16([0, 1e-4])
    optim.Adam([w], lr=0.5).step()
    assert (w.tolist(), w.dtype) == ([1, 0.5], np.float16)


def test_small_things_that_python_and_numpy_allow():
    x = leaf(2.0)
    (x.sum(0) + x.mean() + x.max(-1)).backward()
    assert (x.grad, f"{x / 3:.3f}", f"{x}", int(x), round(x / 3, 1)) == (3, "0.667", str(x), 2, 0.7)
    assert minirc.ones(2, 3, 4).transpose(np.argsort([2, 0, 1])).shape == (3, 4, 2)
    assert minirc.ones(2, 3).reshape(np.array([3, 2])).shape == (3, 2)


def test_pytorchs_spellings_point_to_ours():
    with pytest.raises(ShapeError, match=r"\.mT"):
        minirc.ones(2, 3, 4).transpose(-2, -1)
    with pytest.warns(UserWarning, match="leaves a matrix as it is"):
        minirc.ones(2, 2).transpose(0, 1)
    with pytest.raises(AttributeError, match="expand_dims"):
        minirc.ones(2).unsqueeze(0)
    with pytest.raises(TypeError, match="for a shape"):
        Tensor(2, 3)
    with pytest.raises(TypeError, match=r"takes \(x, memory, mask.*both come from `memory`"):
        nn.MultiheadAttention(4, 2)(*[minirc.randn(1, 2, 4, requires_grad=True)] * 3)


def test_tying_weights_by_a_transpose_is_told_how_to():
    embedding, head = nn.Embedding(3, 2), nn.Linear(2, 3)
    with pytest.warns(UserWarning, match=r"x @ embedding\.weight\.T"):
        head.weight = embedding.weight.T
    head(embedding([0])).sum().backward()
    with pytest.raises(RuntimeError, match="To tie weights") as error:
        head(embedding([0])).sum().backward()
    assert "retain_graph" not in str(error.value)


def test_a_tensor_that_should_be_a_parameter_is_named():
    model = nn.Linear(1, 1)
    model.last, model.constant = model(Tensor([1.0])), Tensor([1.0])
    model.parameters()  # a kept result is no mistake, before or after its backward pass
    model.last.backward()
    model.parameters()
    for stray in (leaf([1.0]), leaf([1.0]) * 0.01):
        model.extra = [stray]
        with pytest.warns(UserWarning, match=r"Linear\.extra\.0 .*nn\.Parameter"):
            model.parameters()


def test_any_tensor_is_updated_in_place_under_no_grad(device):
    velocities = [minirc.zeros(2, device=device), minirc.zeros(2, 2, device=device)]
    with minirc.no_grad():
        for _ in range(2):
            for v in velocities:
                v *= 0.5
                v += np.array([1, 2])
        for row in velocities[1]:
            row -= 1
        with pytest.raises(ShapeError, match="write `a = a \\+ b`"):
            velocities[0] += velocities[1]
    assert [v.tolist() for v in velocities] == [[1.5, 3], [[0.5, 2], [0.5, 2]]]


def test_a_tensor_that_needs_no_gradient_is_updated_in_place_anywhere_but_in_a_layer():
    class Shift(nn.Module):
        def forward(self, x):
            x += 1
            return x

    velocities, p = [minirc.zeros(2)], leaf([1.0, 2.0])
    for _ in range(2):
        for v in velocities:
            v *= 0.5
            v += p.data
    assert Shift()(velocities[0]).tolist() == [2.5, 4]
    total = velocities[0]
    total += p  # this one has to be recorded
    assert total.requires_grad
    assert velocities[0].tolist() == [1.5, 3]


ALIASES = {
    "itself": lambda x: x,
    "detach": lambda x: x.detach(),
    "slice": lambda x: x[1:],
    "reshape": lambda x: x.reshape(2, 1).T,
    "array": lambda x: Tensor(x.data),
}


@pytest.mark.parametrize("alias", ALIASES)
@pytest.mark.parametrize("changed", ["leaf", "constant", "result"])
@pytest.mark.parametrize("how", [operator.imul, lambda x, n: x.detach().__setitem__(0, n)])
def test_a_graph_that_used_the_old_values_is_refused(alias, changed, how):
    x, constant = leaf([1.0, 2.0]), Tensor([3.0, 4.0])
    result = (x * constant[::-1]).exp()
    with minirc.no_grad():
        how(ALIASES[alias]({"leaf": x, "constant": constant, "result": result}[changed]), 0.5)
    with pytest.raises(RuntimeError, match="changed after the forward pass"):
        result.backward([1, 1])
    (x * constant).sum().backward()  # as the message advises
    assert x.grad.tolist() == constant.tolist()


def test_a_clone_has_its_own_values_and_passes_its_gradient_on():
    w = leaf([1.0, 2.0])
    loss = (w + w.clone()).sum()
    with minirc.no_grad():
        average = w.clone()
        average *= 0
    loss.backward()
    assert (w.grad.tolist(), w.tolist(), average.tolist()) == ([2, 2], [1, 2], [0, 0])


def test_topk_elu_silu_and_matmul(device):
    x = leaf([[1.0, -2.0, 300.0], [5.0, 4.0, 4.0]]).to(device)
    values, indices = x.topk(2)
    assert (values.tolist(), indices.tolist()) == ([[300, 1], [5, 4]], [[2, 0], [0, 1]])
    assert minirc.topk(x, 1, 0, largest=False).values.tolist() == [[1, -2, 4]]
    with pytest.raises(ValueError, match="from 0 to 3"):
        x.topk(4)
    np.testing.assert_allclose(minirc.elu(x[0], 2).numpy(), [1, 2 * np.expm1(-2), 300], 1e-6)
    np.testing.assert_allclose(minirc.silu(x[0]).numpy(), [0.7310586, -0.2384058, 300], 1e-6)
    assert x.matmul(x.T).tolist() == minirc.matmul(x, x.T).tolist() == (x @ x.T).tolist()
    minirc.gradcheck(lambda x: minirc.elu(x.topk(3).values) * minirc.silu(x), [-1.0, 0.5, -3.0])


@pytest.mark.parametrize("name", INSTEAD)
def test_what_is_advised_in_place_of_a_pytorch_method_runs(name):
    x = leaf([[1.0, 2.0]])
    with pytest.raises(AttributeError) as error:
        getattr(x, name)
    given = {"shape": (1, 2), "axes": (1, 0), "axis": 1, "indices": [[1]], "low": 0, "high": 1}
    eval(str(error.value).partition(": use ")[2], {"x": x, "minirc": minirc, **given})


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        ("minirc.softmax(x, mask=[1, 0])", "minirc.softmax(x, mask=«np.asarray(mask) != 0»)"),
        ("minirc.softmax(x, mask=x)", "minirc.softmax(x, mask=«x != 0»)"),
        ("minirc.softmax(scores, mask=keep)",
         "mask = keep; minirc.softmax(scores, -1, «mask[:, None, None, :]»)"),
        ("x[Tensor([1])]", "x[Tensor([1])«.numpy().astype(int)»]"),
        ("x.astype(int)", "x«.numpy().astype(»int)"),
        ("np.array([x, x])", "«minirc.stack»([x, x])"),
        ("scores.transpose(1, 2)", "scores«.swapaxes(1, 2)»"),
        ("a, b = x.reshape(2, 1).max(1)", "a, b = «list(»x.reshape(2, 1).max(1))"),
        ("x.backward()", "x«.sum()».backward()"),
        ("(y := (x * x).sum()).backward(); y.backward()",
         "(y := (x * x).sum()).«backward(retain_graph=True)»; y.backward()"),
        ("x[0] = 1", "«with minirc.no_grad():» x[0] = 1"),
        ("Tensor(2, 3)", "«minirc.zeros»(2, 3)"),
        ("optim.SGD([x * 2], 1)", "x = x * 2; optim.SGD([«nn.Parameter(x.data)»], 1)"),
        ("optim.SGD(model, 1)", "optim.SGD(«model.parameters()», 1)"),
        ("optim.cosine_schedule(3, 10)",
         "step, steps = 3, 10; optim.cosine_schedule(«step / steps»)"),
    ],
)  # fmt: skip
def test_an_errors_advice_works_when_it_is_followed(mistake, advice):
    """The part between « and » stands in the message."""
    names = globals() | {"x": leaf([1.0, 2.0]), "mask": [1, 0], "model": nn.Linear(1, 1)}
    names |= {"scores": minirc.ones(3, 2, 4, 5), "keep": np.ones((3, 5), bool)}
    before, quoted, after = re.split("[«»]", advice)
    with pytest.raises((TypeError, ValueError, RuntimeError), match=re.escape(quoted)):
        exec(mistake, dict(names))
    exec(before + quoted + after, names)
