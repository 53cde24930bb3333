"""Checks that every primitive and every layer goes through."""

import contextlib
import functools
from unittest import mock

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import minirc
from minirc import Tensor
from minirc.autograd.graph import topological_order
from minirc.autograd.support.device import to_device
from minirc.checker import trace
from minirc.nn.checks.masks import is_inverted, is_like_attention
from minirc.nn.module import watcher

sizes = st.integers(1, 3)
shapes = arrays.array_shapes(min_dims=0, max_dims=3, max_side=3)
rngs = st.integers(0, 2**16).map(np.random.default_rng)


def masks(*shape):
    """Any boolean mask, with holes and empty rows, but none that a layer refuses as padding."""

    def is_refused(mask):
        is_square = mask.shape[0] == mask.shape[1]
        return is_inverted(mask, np.zeros(shape)) or (is_square and is_like_attention(mask))

    drawn = arrays.arrays(bool, shape, fill=st.nothing())
    return drawn.filter(lambda mask: mask.ndim != 2 or not is_refused(mask))


def checks(*subjects, one_a_case=False):
    """Mark a test as the gradient check of these primitives or layer classes.

    tests/test_coverage.py looks for the marks. The test fails unless each subject runs inside a
    `minirc.gradcheck`; with `one_a_case`, each case of a parametrised test has to run one of them.
    """

    def decorate(test):
        @functools.wraps(test)
        def watched(*args, **kwargs):
            ran, gradcheck = set(), minirc.gradcheck

            def spy_on_backward(gradients, output, *args):
                ran.update(x.node.primitive for x in topological_order(output) if x.node)
                return gradients(output, *args)

            def spy_on_layer(outer, layer, /, *args, **kwargs):
                ran.add(type(layer))
                return (
                    outer(layer, *args, **kwargs)
                    if outer
                    else layer.chosen_forward()(*args, **kwargs)
                )

            def spy(*args, **kwargs):
                backward = functools.partial(spy_on_backward, trace.gradients)
                with mock.patch.object(trace, "gradients", backward):
                    token = watcher.set(functools.partial(spy_on_layer, watcher.get()))
                    try:
                        return gradcheck(*args, **kwargs)
                    finally:
                        watcher.reset(token)

            with mock.patch.object(minirc, "gradcheck", spy):
                test(*args, **kwargs)
            assert ran & set(subjects) if one_a_case else ran >= set(subjects), "not checked"

        watched.checked = (*subjects, *getattr(test, "checked", ()))
        return watched

    return decorate


@contextlib.contextmanager
def with_twins():
    """`minirc.fast()`, which fails if a twin was refused: a test would then pass without it."""
    with minirc.fast(verdicts := {}):
        yield
    assert not [layer for layer, calls in verdicts.items() if False in calls.values()]


def first(result):
    """The output of a layer that may return its weights too."""
    return result[0] if isinstance(result, tuple) else result


def gradcheck_layer(layer, run, *inputs):
    """Check `run(*inputs)` against the inputs and every parameter of `layer`, plain and fused."""
    for mode in (with_twins, minirc.plain):
        with mode():
            minirc.gradcheck(lambda layer, *inputs: run(*inputs), layer, *inputs)


def values_and_gradients(layer, run, *inputs, device="cpu", upstream=None):
    """The output of `run`, then the gradients of its inputs and parameters, as NumPy arrays."""
    layer.to(device).zero_grad()
    tensors = [Tensor(to_device(x, device), requires_grad=True) for x in inputs]
    minirc.seed(0)
    output = first(run(*tensors))
    if upstream is None:
        upstream = np.random.default_rng(0).normal(size=output.shape)
    output.backward(upstream)
    leaves = tensors + [p for p in layer.parameters() if p.requires_grad]
    assert all(x.grad.dtype == x.dtype for x in leaves)
    return [output.numpy()] + [to_device(x.grad, "cpu") for x in leaves]


def assert_all_close(actual, expected, tolerance=1e-9):
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance, strict=True)


def assert_twins_agree(layer, run, *inputs, device="cpu", tolerance=1e-9):
    """The fused and the plain layer on `device` both give what the plain one gives on the CPU."""
    with minirc.plain():
        expected = values_and_gradients(layer, run, *inputs)
    for mode in (with_twins, minirc.plain)[: 1 if device == "cpu" else 2]:
        with mode():
            actual = values_and_gradients(layer, run, *inputs, device=device)
        assert_all_close(actual, expected, tolerance)
