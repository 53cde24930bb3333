"""What each word may see, and what is in the padding."""

import inspect

import numpy as np
import pytest

import minirc
from minirc import ShapeError, Tensor, nn
from tests.support.checking import assert_all_close, first, values_and_gradients, with_twins

X = np.random.default_rng(0).normal(size=(3, 3, 4))
PAST = np.tri(3, dtype=bool)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (nn.TransformerDecoder, {"memory": None}),
        (nn.TransformerEncoder, {"causal": True}),
        (nn.TransformerEncoder, {"attn_mask": PAST}),
        (nn.TransformerEncoder, {"attn_mask": np.stack([PAST] * 3)}),
        (nn.TransformerEncoder, {"attn_mask": np.stack([[PAST] * 2] * 3)}),
    ],
)
def test_no_word_sees_a_later_one(kind, options, device):
    model, x = kind(4, 2, 2).to(device), Tensor(X, requires_grad=True)
    with nn.record_attention(model) as maps:
        model(x.to(device), **options)[:, 1, 0].sum().backward()
    assert x.grad.any(axis=(0, 2)).tolist() == [True, True, False]
    assert len(maps) == 2  # no cross-attention


def test_a_causal_mask_in_the_place_of_padding_is_refused():
    model = nn.TransformerEncoder(4, 2, 1)
    for mask in (PAST, ~PAST):
        with pytest.raises(ShapeError, match=r"attn_mask=.*causal=True"):
            model(Tensor(X), mask)
    with pytest.raises(ShapeError, match=r"attn_mask=.*causal=True"):
        model(Tensor(X[:2]), PAST)
    with pytest.raises(ValueError, match="True keeps"):
        model(Tensor(X), attn_mask=~PAST)
    with pytest.raises(ShapeError, match="queries=3, keys=3"):
        model(Tensor(X), attn_mask=PAST[:2])


LAYERS = {
    "biGRU": (lambda: nn.GRU(4, 2, 2, bidirectional=True), lambda f, x, m: f(x, m)),
    "biLSTM": (lambda: nn.LSTM(4, 2, bidirectional=True), lambda f, x, m: f(x, m)),
    "attention": (lambda: nn.MultiheadAttention(4, 2), lambda f, x, m: f(x, mask=m)),
    "encoder": (lambda: nn.TransformerEncoder(4, 2, 1), lambda f, x, m: f(x, m)),
    "decoder": (lambda: nn.TransformerDecoder(4, 2, 1), lambda f, x, m: f(x, x, m, m)),
    "BiDAF": (lambda: nn.BiDAF(4), lambda f, x, m: f(x, x, m, m)),
    "self-attention": (lambda: nn.SelfAttention(4, 2), lambda f, x, m: f(x, m)),
    "function": (
        nn.Module,
        lambda f, x, m: nn.scaled_dot_product_attention(x[:, :1], x, x, m[:, None]),
    ),
}


@pytest.mark.parametrize("form", [with_twins, minirc.plain], ids=["fused", "plain"])
@pytest.mark.parametrize("name", LAYERS)
def test_nan_or_infinity_in_the_padding_changes_nothing(name, form, device):
    layer, call, mask = LAYERS[name][0]().astype(np.float64), LAYERS[name][1], PAST[::-1]

    def results(filling):
        x = np.where(mask[:, :, None], X, filling)
        with form():
            return values_and_gradients(layer, lambda x: call(layer, x, mask), x, device=device)

    for filling in (np.nan, np.inf):
        (output, grad_x, *others), expected = results(filling), results(0)
        assert_all_close(
            [output, grad_x[mask], *others], [expected[0], expected[1][mask], *expected[2:]]
        )


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("mask", [None, PAST[::-1]])
def test_forward_computes_the_same_without_its_decorator(name, mask, monkeypatch):
    layer, call = LAYERS[name][0](), LAYERS[name][1]
    if name == "function" and mask is None:
        mask = PAST[::-1]
    x = Tensor(X if mask is None else np.where(mask[:, :, None], X, np.nan))
    expected = first(call(layer, x, mask)).data
    for kind in {type(inner) for _, inner in layer.named_modules()} - {nn.Module}:
        monkeypatch.setattr(kind, "forward", inspect.unwrap(kind.forward))
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(first(call(layer, x, mask)).data, expected)
