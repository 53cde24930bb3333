"""The twin of a GPT's block computes what the block does, or stands aside."""

import numpy as np
import pytest

import minirc
from minirc import Tensor, nn
from minirc.autograd.graph import topological_order
from minirc.fused import gpt_block
from minirc.nn.gpt import GPTBlock, GPTOptions
from tests.support.checking import assert_twins_agree, checks, with_twins

IDS = np.random.default_rng(0).integers(7, size=(3, 11))
DESIGNS = [
    {},
    {"positions": "rotary", "dropout": 0.2},
    {"positions": "rotary", "norm": "rms", "activation": "swiglu", "bias": False, "kv_heads": 2},
    {"norm": "rms", "window": 3, "kv_heads": 1},
    {"positions": "rotary", "activation": "gelu", "window": 1},
]


def uses_twin(y):
    return any(
        x.node.primitive is gpt_block.normed_attention for x in topological_order(y) if x.node
    )


def block_of(dim, heads, scale=0.5, **options):
    block, rng = GPTBlock(GPTOptions(7, dim, heads, 1, **options)), np.random.default_rng(1)
    for parameter in block.parameters():  # a norm's gain and shift too
        parameter.data = rng.normal(0, scale, parameter.shape)
    return block


@pytest.mark.parametrize("options", DESIGNS, ids=str)
@pytest.mark.parametrize("scale", [0.3, 6], ids=["small scores", "scores that overflow exp"])
def test_values_and_gradients_agree_across_uneven_tiles(options, scale, monkeypatch):
    monkeypatch.setattr(gpt_block, "QUERIES", 4)
    monkeypatch.setattr(gpt_block.attention, "SCORES", 2 * 4 * 11 * 4)
    block, x = block_of(16, 4, scale, **options), np.random.default_rng(2).normal(size=(3, 11, 16))
    assert_twins_agree(block, block, x, tolerance=1e-9 if scale < 1 else 1e-5)
    with with_twins():
        assert uses_twin(block(Tensor(x)))


@checks(gpt_block.normed_attention, gpt_block.normed_gelu)
def test_first_and_second_derivatives():
    block, x = block_of(4, 1, positions="rotary", feed_forward=3), minirc.randn(2, 4, 4)
    with with_twins():
        minirc.gradcheck(block, x)
        minirc.gradcheck(lambda x: block(x).tanh(), x, order=2)


def test_heads_are_still_recorded_and_knocked_out():
    model = nn.GPT(7, 8, 2, 2)

    def results():
        with nn.record_attention(model) as maps:
            model(IDS)
        with nn.edit_attention(model, {"blocks.1.attention.weights": lambda w: w * [[[0]], [[1]]]}):
            return [model(IDS).data, *(weights.data for weights in maps.values())]

    expected = results()
    with with_twins():
        assert uses_twin(usual := model(IDS))
        for found, wanted in zip(results(), expected, strict=True):
            np.testing.assert_allclose(found, wanted, atol=1e-5)
    assert abs(usual.data - expected[0]).max() > 1e-3


@pytest.mark.parametrize("change", ["lora", "alibi", "sinks", "linear", "cache", "odd width"])
def test_it_stands_aside_without_a_notice_for_what_it_does_not_compute(change, caplog):
    attention = change if change in ("alibi", "sinks", "linear") else "standard"
    model = nn.GPT(7, 6 if change == "odd width" else 8, 2, 1, attention=attention)
    if change == "lora":
        nn.add_lora(model, 2)
    with with_twins():
        assert not uses_twin(model(IDS, model.new_cache() if change == "cache" else None))
    assert not caplog.text


def test_a_patched_mask_that_the_sample_does_not_reach_runs(monkeypatch, caplog):
    model, ids, usual = nn.GPT(7, 8, 2, 1), np.tile(IDS, 3), nn.causal_mask
    monkeypatch.setattr(nn, "causal_mask", lambda n, m, window: usual(n, m, 20))
    with minirc.fast():
        found = model(ids)
    np.testing.assert_allclose(found.data, model(ids).data, atol=1e-5)
    assert "`causal_mask` is replaced by test_gpt_block.py" in caplog.text
