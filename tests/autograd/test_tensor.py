import numpy as np
import pytest

import minirc
from minirc import ShapeError, Tensor


def leaf(values):
    return Tensor(values, requires_grad=True)


def test_arrays_keep_their_float_dtype_and_all_else_becomes_float32():
    assert Tensor(np.ones(2)).dtype == np.float64
    for values in ([1.0, 2.0], [1, 2], 3, np.arange(2), np.array([True])):
        assert Tensor(values).dtype == np.float32


@pytest.mark.parametrize("values", ["12", [1j], None, [object()]])
def test_what_is_not_real_numbers_is_refused(values):
    with pytest.raises(TypeError, match="real numbers"):
        Tensor(values)


def test_numpy_on_the_left_gives_one_tensor_in_the_graph():
    t = leaf([1.0, 2.0])
    (np.ones(2) * t + np.eye(2) @ t + np.float32(2) * t).sum().backward()
    assert t.grad.tolist() == [4, 4]


def test_constants_never_promote_float32():
    t, mask = leaf([1.0, 2.0]), np.array([1, 0], np.int64)
    y = (t / np.sqrt(4) * mask).sum() / mask.sum()
    y.backward()
    assert (y.dtype, t.grad.dtype) == (np.float32, np.float32)
    assert t.grad.tolist() == [0.5, 0]


def test_constants_keep_all_their_digits_beside_float64():
    assert (Tensor(np.ones(1)) * 0.1 + [0.2]).item() == 0.1 + 0.2


def test_a_gradient_has_the_dtype_of_its_own_tensor():
    single, double = leaf([1.0]), leaf(np.ones(1))
    (single * double).sum().backward()
    assert (single.grad.dtype, double.grad.dtype) == (np.float32, np.float64)


def test_single_numbers_are_zero_dimensional_arrays():
    x = leaf(1.0)
    for _ in range(2):
        y = x * x + Tensor(1.0)
        y.backward()
        assert type(y.data) is type(x.grad) is np.ndarray
        assert y.shape == x.grad.shape == ()


def test_x_to_the_zero_is_flat_at_zero():
    x = leaf([0.0, 2.0])
    (x**0).sum().backward()
    assert x.grad.tolist() == [0, 0]


def test_sigmoid_saturates_quietly():
    x = leaf([-200.0, 200.0])
    y = x.sigmoid()
    y.sum().backward()
    assert (y.data.tolist(), x.grad.tolist()) == ([0, 1], [0, 0])


def test_a_repeated_index_counts_each_time():
    x = leaf([5.0, 6.0, 7.0])
    x[[2, 2, 0]].sum().backward()
    assert x.grad.tolist() == [1, 0, 2]


def test_a_tie_in_max_shares_the_gradient():
    x = leaf([4.0, 4.0, 1.0])
    x.max().backward()
    assert x.grad.tolist() == [0.5, 0.5, 0]


def test_transpose_is_undone_by_the_inverse_permutation():
    x, upstream = leaf(np.zeros((2, 3, 4))), np.arange(24.0).reshape(4, 2, 3)
    x.transpose(-1, 0, 1).backward(upstream)
    np.testing.assert_array_equal(x.grad, upstream.transpose(1, 2, 0))


def test_a_fully_masked_row_has_no_weight_and_no_gradient():
    x = leaf([[1.0, 2.0], [3.0, 4.0]])
    y = minirc.softmax(x, mask=np.array([[False, False], [True, True]]))
    y.backward([[1, 2], [3, 5]])
    assert y.data[0].tolist() == x.grad[0].tolist() == [0, 0]
    assert x.grad[1].all()


def test_a_large_masked_score_does_not_drown_the_others():
    x, mask = Tensor([0.0, 0.0, 200.0]), np.array([True, True, False])
    assert minirc.softmax(x, mask=mask).data.tolist() == [0.5, 0.5, 0]
    np.testing.assert_allclose(
        minirc.log_softmax(x, mask=mask).data, [np.log(0.5), np.log(0.5), -np.inf], rtol=1e-6
    )


@pytest.mark.parametrize("mask", [np.array([1.0, 0.0]), np.array([1, 0])])
def test_masks_are_boolean(mask):
    x = Tensor([1.0, 2.0])
    for use in (minirc.softmax, minirc.log_softmax, lambda x, mask: minirc.where(mask, x, 0)):
        with pytest.raises(TypeError, match="boolean array in which True keeps"):
            use(x, mask=mask)


def test_shape_errors_name_the_operation_and_the_shapes():
    a, b = Tensor(np.ones((2, 3))), Tensor(np.ones((4, 5)))
    with pytest.raises(ShapeError, match=r"matmul got \(2, 3\) @ \(4, 5\), expected .*inner"):
        a @ b
    with pytest.raises(ValueError, match=r"add of \(2, 3\) and \(4, 5\)"):
        a + b
    with pytest.raises(ShapeError, match=r"softmax mask has shape \(4, 2, 3\)"):
        minirc.softmax(a, mask=np.ones((4, 2, 3), bool))


def test_numpy_cannot_silently_cut_the_graph():
    x = leaf([1.0, 2.0])
    for cut in (np.asarray, Tensor, np.exp, lambda x: Tensor([x, x])):
        with pytest.raises(TypeError):
            cut(x)
    assert np.asarray(x.detach()).tolist() == [1, 2]


def test_repr_shows_values_and_whether_there_is_a_gradient():
    assert repr(leaf([1.0, 2.5])) == "Tensor([1. , 2.5], requires_grad=True)"
