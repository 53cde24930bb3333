"""The twin for a BiDAF's prediction gives what the layers would, or stands aside."""

from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest

import minirc
from minirc import nn
from minirc.reader import ReaderConfig, fused_bidaf
from minirc.reader.word_reader import WordReader
from minirc.squad.examples import Example

TEXTS = [("a b c d e", "b c"), ("a b c d e", "e a d"), ("d a", "a"), ("c", "f a b c")]
EXAMPLES = [Example(tuple(passage.split()), tuple(asked.split())) for passage, asked in TEXTS]


def small(**options):
    minirc.seed(0)
    config = ReaderConfig(hidden=3, word_dim=4, filters=2, **options)
    reader, rng = WordReader.untrained(config, EXAMPLES), np.random.default_rng(0)
    for parameter in reader.model.eval().parameters():
        parameter.data = rng.normal(size=parameter.shape)
    return reader


def logits(reader, mode=nullcontext):
    """The logits, and whether the twin computed them."""
    minirc.seed(0)
    spying = mock.patch.object(fused_bidaf, "recur", wraps=fused_bidaf.recur)
    with spying as spy, minirc.no_grad(), mode():
        return reader.model(reader.batcher(EXAMPLES)).numpy(), spy.called


@pytest.mark.parametrize(
    "options",
    [{}, {"modeling_layers": 3}, {"word_match": True, "output": "pointer"}],
    ids=str,
)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-4)])
def test_it_gives_the_plain_logits(options, dtype, tolerance, caplog):
    reader = small(**options)
    reader.model.astype(dtype)
    (found, fused), (expected, still_fused) = logits(reader), logits(reader, minirc.plain)
    assert (fused, still_fused) == (True, False)
    np.testing.assert_allclose(found, expected, atol=tolerance, strict=True)
    assert not caplog.text


def test_what_an_encoder_leaves_in_the_padding_is_ignored():
    reader = small()
    expected, encoder = logits(reader)[0], reader.model.encoder.forward
    reader.model.encoder.forward = lambda x, mask: minirc.where(
        mask[:, :, None], encoder(x, mask), np.nan
    )
    found, fused = logits(reader)
    assert fused
    np.testing.assert_allclose(found, expected)


def halved(x, *args, **options):
    return x * 0.5


def first_features(x, mask):
    return x[..., :6]


CHANGES = {
    "softmax": lambda patch, model: patch.setattr(minirc, "softmax", halved),
    "similarity": lambda patch, model: patch.setattr(
        model.attention, "similarity", lambda c, q: c @ q.mT
    ),
    "attention": lambda patch, model: patch.setattr(
        nn.BiDAF, "forward", lambda _, c, *others: minirc.concatenate([c] * 4, axis=-1)
    ),
    "modeling": lambda patch, model: patch.setattr(model.modeling, "forward", first_features),
    "its class": lambda patch, model: patch.setattr(
        nn.ModelingLayer, "forward", staticmethod(first_features)
    ),
    "cell": lambda patch, model: patch.setattr(
        model.modeling.layers[0][1], "forward", lambda x, h: x[:, :3]
    ),
    "dropout": lambda patch, model: patch.setattr(model.dropout, "training", True),
    "inner dropout": lambda patch, model: patch.setattr(model.modeling.dropout, "training", True),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_model_runs_as_written(change, monkeypatch):
    reader = small(modeling_layers=2)
    before, _ = logits(reader)
    CHANGES[change](monkeypatch, reader.model)
    after, fused = logits(reader)
    assert not fused
    assert not np.allclose(after, before)
    np.testing.assert_allclose(after, logits(reader, minirc.plain)[0], atol=1e-9)


def test_it_stands_aside_for_edits_gradients_and_other_designs(device, caplog):
    reader = small()
    assert not logits(reader, lambda: nn.record_attention(reader.model))[1]
    assert reader.model(reader.batcher(EXAMPLES)).requires_grad
    for attention in ("narrow-bidaf", "bidaf+self", "basic"):
        assert not logits(small(attention=attention))[1]
    assert not logits(small(modeling="none"))[1]
    reader.model.to(device)
    assert logits(reader)[1] == (device == "cpu")
    assert not caplog.text
