"""The twin for a GPT-2's next token gives what the layers would, or stands aside."""

from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest

import minirc
from minirc import nn
from minirc.fused import gpt

IDS = np.random.default_rng(0).integers(7, size=(1, 6))


def small(**options):
    model, rng = nn.GPT(7, 8, 2, 2, context=6, **options).eval(), np.random.default_rng(0)
    for parameter in model.parameters():  # no weight stays at the 0 or 1 that would hide a slip
        parameter.data = rng.normal(size=parameter.shape)
    return model


def token_by_token(model, mode=nullcontext):
    """The logits, and whether the twin computed them."""
    minirc.seed(0)
    cache = model.new_cache()
    with mock.patch.object(gpt, "_norm", wraps=gpt._norm) as spy, minirc.no_grad(), mode():
        steps = [model(token[None], cache).numpy() for token in IDS.T]
    return np.concatenate(steps, axis=1), spy.called


@pytest.mark.parametrize(
    "options", [{}, {"bias": False, "tied": False, "eps": 0.5, "dropout": 0.5}]
)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-3)])
def test_it_gives_the_logits_of_the_whole_text_at_once(options, dtype, tolerance, caplog):
    model = small(**options).astype(dtype)
    logits, fused = token_by_token(model)
    assert fused
    assert not token_by_token(model, minirc.plain)[1]
    np.testing.assert_allclose(logits, model(IDS).data, atol=tolerance, strict=True)
    assert not caplog.text


def halved(x, *args, **options):
    return x * 0.5


CHANGES = {
    "window": lambda patch, block: patch.setattr(block.attention, "window", 2),
    "rotary": lambda patch, block: patch.setattr(block.attention, "rotary_base", 10.0),
    "activation": lambda patch, block: patch.setattr(block.feed_forward, "activation", "relu"),
    "dropout": lambda patch, block: vars(block.dropout).update(training=True, p=0.5),
    "norm": lambda patch, block: patch.setattr(block, "norms", [nn.RMSNorm(8), nn.RMSNorm(8)]),
    "sub-layer": lambda patch, block: patch.setattr(block.attention.key, "forward", halved),
    "block": lambda patch, block: patch.setattr(
        block, "forward", lambda x, cache: type(block).forward(block, x, cache) + x
    ),
    "softmax": lambda patch, block: patch.setattr(minirc, "softmax", halved),
    "gelu": lambda patch, block: patch.setattr(nn.feed_forward, "gelu_tanh", halved),
    "class": lambda patch, block: patch.setattr(nn.LayerNorm, "forward", lambda _, x: x * 0.5),
    "mask": lambda patch, block: patch.setattr(nn, "causal_mask", lambda n, m, _: np.eye(n, m) > 0),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_model_runs_as_written(change, monkeypatch):
    model = small()
    before, _ = token_by_token(model)
    CHANGES[change](monkeypatch, model.blocks[1])
    after, fused = token_by_token(model)
    assert not fused
    assert not np.allclose(after, before)
    np.testing.assert_allclose(after, token_by_token(model, minirc.plain)[0], atol=1e-9)


def test_it_stands_aside_for_edits_gradients_and_other_designs(device, caplog):
    model = small()
    assert not token_by_token(model, lambda: nn.record_attention(model))[1]
    assert model(IDS[:, :1], model.new_cache()).requires_grad
    assert not token_by_token(small(positions="rotary"))[1]
    assert not token_by_token(small(kv_heads=1))[1]
    assert not token_by_token(small().astype(np.float16))[1]
    assert token_by_token(model.to(device))[1] == (device == "cpu")
    assert not caplog.text
