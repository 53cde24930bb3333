"""The twin of an encoder's block computes what the block does, or stands aside."""

import numpy as np
import pytest

import minirc
from minirc import Tensor, nn
from minirc.autograd.graph import topological_order
from minirc.fused import attention, encoder_block, gelu
from tests.support.checking import assert_twins_agree, checks, with_twins

X = np.random.default_rng(0).normal(size=(3, 7, 12))
RIGHT = np.arange(7) < np.array([[7], [3], [5]])
MASKS = {"none": None, "right": RIGHT, "left": RIGHT[:, ::-1], "holes": RIGHT ^ (np.arange(7) == 1)}


def uses_twin(y):
    used = {x.node.primitive for x in topological_order(y) if x.node}
    return encoder_block.self_attention in used


def block_of(dim=12, heads=3, scale=0.3, activation="gelu", **options):
    block = nn.TransformerEncoderLayer(dim, heads, activation=activation, **options)
    for seed, parameter in enumerate(block.parameters()):
        parameter.data = np.random.default_rng(seed).normal(0, scale, parameter.shape)
    return block


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("heads_at_once", [2, 3, 6], ids="{} heads in a tile".format)
@pytest.mark.parametrize("scale", [0.3, 6], ids=["small scores", "scores that overflow exp"])
def test_values_and_gradients_agree_across_uneven_tiles(mask, heads_at_once, scale, monkeypatch):
    monkeypatch.setattr(attention, "SCORES", heads_at_once * 7 * 7)
    monkeypatch.setitem(gelu.BLOCK, "cpu", 100)
    block = block_of(scale=scale, norm_first=heads_at_once == 3, dropout=0.1)
    run, tolerance = lambda x: block(x, MASKS[mask]), 1e-9 if scale < 1 else 1e-5
    assert_twins_agree(block, run, X, tolerance=tolerance)
    with with_twins():
        assert uses_twin(run(Tensor(X)))


@checks(encoder_block.self_attention, gelu.gelu)
def test_first_and_second_derivatives():
    block, x = block_of(4, 2, feed_forward=3), minirc.randn(3, 7, 4)[:, :4].detach()
    with with_twins():
        minirc.gradcheck(lambda block, x: block(x, RIGHT[:, :4]), block, x)
        minirc.gradcheck(lambda x: block(x).tanh(), x, order=2)


def test_what_the_padding_holds_changes_nothing():
    block, damaged = block_of(), np.where(RIGHT[..., None], X, np.nan)
    with with_twins():
        found = block(Tensor(damaged), RIGHT)
    assert uses_twin(found)
    np.testing.assert_allclose(found.data[RIGHT], block(Tensor(X), RIGHT).data[RIGHT])


@pytest.mark.parametrize("change", ["lora", "relu", "causal", "an empty row", "rotary", "recorded"])
def test_it_stands_aside_without_a_notice_for_what_it_does_not_compute(change, caplog):
    block = block_of(activation="relu" if change == "relu" else "gelu")
    options = {"causal": {"causal": True}, "an empty row": {"mask": RIGHT & ~RIGHT[:, 6:]}}
    if change == "lora":
        nn.add_lora(block, 2)
    if change == "rotary":
        block.attention.rotary_base = 100.0
    with with_twins():
        if change == "recorded":
            with nn.record_attention(block) as maps:
                assert not uses_twin(block(Tensor(X)))
            assert len(maps) == 1
        else:
            assert not uses_twin(block(Tensor(X), **options.get(change, {})))
    assert not caplog.text
