import gc
import weakref

import numpy as np
import pytest

import minirc
from minirc import ShapeError, Tensor, optim
from minirc.autograd.graph import gradients


def leaf(values):
    return Tensor(values, requires_grad=True)


def test_a_tensor_used_twice_waits_for_both_gradients():
    x = leaf(2.0)
    h = 3 * x
    (h * h + h).backward()
    assert x.grad == 39


def test_broadcasting_is_undone():
    a, b, w = leaf(np.ones((3, 1))), leaf(np.ones(2)), leaf(np.ones((4, 5)))
    ((a * b).sum() + (np.ones((2, 3, 4)) @ w).sum()).backward()
    for tensor, value in ((a, 2.0), (b, 3.0), (w, 6.0)):
        np.testing.assert_array_equal(tensor.grad, np.full(tensor.shape, value), strict=True)


@pytest.mark.parametrize("backward", [True, False])
def test_a_very_deep_graph_is_walked_and_dropped(backward):
    x = y = leaf(0.0)
    second = weakref.ref(y := y + 1)
    for _ in range(50_000):
        y = y + 1
    if backward:
        y.backward()
        assert x.grad == 1
    del y
    assert second() is None


def test_a_second_backward_says_what_to_do_and_changes_nothing():
    x = leaf(2.0)
    y = x * x
    y.backward()
    for again in (y, y + x):
        with pytest.raises(RuntimeError, match="Run the forward pass again"):
            again.backward()
    assert x.grad == 4


def test_gradients_add_up_over_graphs_and_over_a_retained_graph():
    x = leaf(2.0)
    y = x * x
    y.backward(retain_graph=True)
    y.backward()
    (3 * x).backward()
    assert x.grad == 11


def in_place_step(w):
    w.data -= 0.1 * w.grad


@pytest.mark.parametrize("step", [in_place_step, lambda w: optim.SGD([w], lr=0.1).step()])
def test_a_parameter_stepped_between_forward_and_backward_is_an_error(step):
    w = leaf([[3.0]])
    w.grad = np.ones((1, 1), np.float32)
    loss = (w.T * w.T).sum()
    step(w)
    with pytest.raises(RuntimeError, match="changed after the forward pass"):
        loss.backward()


def test_each_leaf_owns_a_writable_gradient():
    a, b = leaf([1.0]), leaf([1.0])
    (a + b).sum().backward()
    a.grad *= 0.5
    assert (a.grad, b.grad) == (0.5, 1)
    a.grad = b.grad = None
    ((a + b) * 2 + (c := leaf([1.0]))).backward(given := Tensor([1.0]))
    a.grad *= 3
    c.grad *= 5
    assert (a.grad, b.grad, c.grad, given.item()) == (6, 2, 5, 1)


@pytest.mark.parametrize("backward", [True, False])
def test_intermediate_arrays_are_freed_without_the_garbage_collector(backward):
    gc.disable()
    try:
        h = leaf(np.ones(3)).tanh()
        array, loss = weakref.ref(h.data), (h * h).sum()
        del h
        assert array() is not None
        if backward:
            loss.backward()
        else:
            del loss
        assert array() is None
    finally:
        gc.enable()


def test_only_leaves_and_retained_tensors_get_a_gradient():
    x, constant = leaf(2.0), Tensor(5.0)
    kept, passing = (x * constant).retain_grad(), x + 1
    (kept * passing).backward()
    assert (kept.grad, passing.grad, constant.grad, x.grad) == (3, None, None, 25)


def test_no_grad_records_nothing_and_ends_even_on_an_error():
    x = leaf(1.0)
    with minirc.no_grad():
        y = x * 2
    with pytest.raises(RuntimeError, match="no_grad"):
        y.backward()
    with pytest.raises(ZeroDivisionError), minirc.no_grad():
        _ = 1 / 0
    assert (x * 2).requires_grad


def test_backward_needs_one_number_or_a_gradient_that_fits():
    y = leaf([1.0, 2.0]) * 2
    with pytest.raises(ShapeError, match="single number"):
        y.backward()
    with pytest.raises(ShapeError, match=r"grad has shape \(3,\), expected \(2,\)"):
        y.backward([1, 2, 3])


def test_a_users_primitive_gets_arrays_and_keywords():
    @minirc.primitive
    def scaled_product(a, b, *, scale):
        return scale * a * b, lambda grad: (scale * grad * b, scale * grad * a)

    a, b = leaf([1.0, 2.0]), leaf(3.0)
    scaled_product(a, b, scale=10).sum().backward()
    assert (a.grad.tolist(), b.grad) == ([30, 30], 30)
    with pytest.raises(TypeError, match="`scale` gets no gradient"):
        scaled_product(a, b, scale=b)


@pytest.mark.parametrize(
    ("forward", "error", "message"),
    [
        (lambda x: x, TypeError, "must end in `return result, backward`"),
        (lambda x: (x, lambda grad: None), TypeError, "must return an array for each"),
        (lambda x: (x, lambda grad: (grad, grad)), TypeError, "each of its 1 positional"),
        (lambda x: (x, lambda grad: grad.T), ShapeError, r"shape \(3, 2\) for an input of shape"),
    ],
)
def test_a_malformed_primitive_is_told_what_is_wrong(forward, error, message):
    with pytest.raises(error, match=message):
        minirc.primitive(forward)(leaf(np.ones((2, 3)))).sum().backward()


@pytest.mark.parametrize("ids", [np.array([0, 2, 2]), [0, 2], np.array([True, False, True])])
def test_ids_that_are_passed_by_position_are_told_the_keyword(ids):
    def by_position(w, ids):
        return w[ids], lambda grad: (grad, None)

    def by_keyword(w, *, ids):
        return w[ids], lambda grad: grad

    with pytest.raises(TypeError, match=r"`\*, ids` at the end, call it with `ids=...`"):
        minirc.primitive(by_position)(leaf(np.ones(3)), ids)
    assert minirc.primitive(by_keyword)(leaf(np.ones(3)), ids=ids).data.all()


def test_the_pure_function_touches_no_grad_and_keeps_the_graph():
    x, unused = leaf(2.0), leaf(1.0)
    y = (h := x * x) * 3
    assert gradients(y, [x, h, unused], np.float32(1)) == {x: 12, h: 3}
    assert x.grad is h.grad is None
    y.backward()
    assert x.grad == 12
