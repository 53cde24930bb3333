"""The attention checker passes our layers, and shows each classic mistake on a tiny input."""

import numpy as np
import pytest

from minirc import Tensor, nn, softmax, where
from minirc.course.attention_check import AttentionError, check_attention

SUM, OUTPUT, GRADIENT, BATCH, FINITE, AHEAD = RULES = [
    "rows of weights sum to 1",
    "padding changes no output",
    "padding gets no gradient",
    "batch items are independent",
    "a fully masked row stays finite",
    "no word sees ahead",
]


def attending(weigh):
    def layer(x, mask):
        weights = weigh(x @ x.mT, mask[:, None, :])
        return weights @ x, weights

    return layer


right = attending(lambda scores, mask: softmax(scores, mask=mask))


def by_hand(scores, mask):
    exponentials = where(mask, scores, -np.inf).exp()
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def leaky_backward(x, mask):
    nothing = x - x.detach()
    return right(x, mask)[0] + nothing.sum(axis=1, keepdims=True)


def failures(layer, **options):
    with pytest.raises(AttentionError) as caught:
        check_attention(layer, 2, **options)
    return caught.value.failures


def test_our_own_layers_keep_the_rules(device):
    heads, block = nn.MultiheadAttention(4, 2), nn.TransformerEncoderLayer(4, 2, dropout=0.5)
    heads.to(device), block.to(device)
    assert check_attention(heads, 4, cross=True) == RULES[:5]
    assert check_attention(lambda x, m: heads(x, mask=m, causal=True), 4, causal=True) == RULES
    assert check_attention(block, 4) == RULES[1:5]  # it returns no weights
    assert block.training
    assert all(p.grad is None and p.dtype == np.float32 for p in block.parameters())


def test_other_right_layers_keep_them_too():
    bidaf = nn.BiDAF(3)
    assert check_attention(lambda c, q, m: bidaf(c, q, None, m), 3, cross=True) == RULES[:5]
    assert check_attention(attending(lambda s, mask: softmax(s - 1e9 * ~mask)), 3) == RULES[:5]


@pytest.mark.parametrize(
    ("layer", "broken"),
    [
        (attending(lambda s, mask: softmax(s, axis=1, mask=mask)), [SUM, OUTPUT, GRADIENT]),
        (attending(lambda s, mask: softmax(s) * mask), [SUM, OUTPUT, GRADIENT]),
        (lambda x, mask: (softmax(x @ x.mT * mask[:, None]) * mask[:, None]) @ x, [OUTPUT]),
        (leaky_backward, [GRADIENT]),
        (lambda x, mask: right(x, mask)[0] / len(x), [BATCH]),
        (attending(by_hand), [FINITE]),
    ],
)
def test_each_mistake_breaks_its_rules_on_a_tiny_input(layer, broken):
    found = failures(layer)
    assert [f.rule for f in found if f.rule != OUTPUT or broken != [FINITE]] == broken
    for failure in found:
        assert failure.sample.x.size <= 8
        assert f"mask = {failure.sample.mask.tolist()}" in str(failure)


def test_the_input_really_shows_the_failure():
    layer = attending(lambda scores, mask: softmax(scores) * mask)
    failure = failures(layer)[0]
    _, weights = layer(Tensor(failure.sample.x), failure.sample.mask)
    assert f"sums to {weights.numpy()[0, 0].sum():.4g};" in failure.problem


@pytest.mark.parametrize("ahead", [1, 9])
def test_a_causal_layer_may_not_see_ahead(ahead):
    layer = attending(lambda s, m: softmax(s, mask=m & np.tri(s.shape[1], k=ahead, dtype=bool)))
    assert [failure.rule for failure in failures(layer, causal=True)] == [AHEAD]


@pytest.mark.parametrize(
    ("layer", "problem"),
    [
        (attending(lambda s, mask: softmax(s, mask=mask[:, 0])), "mask has shape (2, 3)"),
        (lambda x, mask: x.sum(axis=1), "expected (batch=1, length=3, ...)"),
        (lambda x, mask: x.numpy(), "should be a Tensor"),
        (lambda x, mask: (x, x), "the weights have shape"),
    ],
)
def test_a_layer_that_does_not_run_gets_its_input_too(layer, problem):
    (failure,) = failures(layer)
    assert failure.rule == "the layer runs"
    assert problem in failure.problem


def test_a_gpts_part_is_checked_without_a_mask():
    class Part(nn.Module):
        def forward(self, x, cache=None):
            weights = (x @ x.mT).sigmoid()
            return weights @ x, weights

    with pytest.raises(AttentionError, match="weights_sum_to_one = False"):
        check_attention(Part(), 2, causal=True)
    Part.weights_sum_to_one = False
    with pytest.raises(AttentionError, match="no word sees ahead") as caught:
        check_attention(Part(), 2, causal=True)
    assert "sum to 1" not in str(caught.value)
