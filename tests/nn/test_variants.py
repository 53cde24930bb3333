"""The five kinds of attention: against their definitions, and as parts of a GPT."""

import numpy as np
import pytest

import minirc
from minirc import nn
from minirc.course.attention_check import check_attention
from minirc.lm import LanguageModel
from minirc.nn import slots, variants
from minirc.nn.variants import alibi, delta, linear
from tests.support.checking import assert_all_close, checks, values_and_gradients

RNG = np.random.default_rng(0)
IDS = RNG.integers(7, size=(2, 11))
LAYERS = {
    "alibi": lambda: variants.ALiBiAttention(6, 3),
    "sinks": lambda: variants.SinkAttention(6, 3, window=3, kv_heads=1, rotary_base=9.0),
    "latent": lambda: variants.LatentAttention(6, 2, rotary_base=9.0, rank=3),
    "linear": lambda: variants.LinearAttention(6, 2, rotary_base=9.0),
    "delta": lambda: variants.DeltaAttention(6, 2),
}
MODELS = [
    *[{"attention": name} for name in LAYERS],
    {"attention": "sinks,latent", "window": 3},
    {"attention": "delta,standard"},
]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(linear, "CHUNK", 4)
    monkeypatch.setattr(delta, "CHUNK", 5)


def stirred(model):
    for parameter in model.astype(np.float64).parameters():
        parameter.data += RNG.normal(0, 0.3, parameter.shape)
    return model


def gpt(options):
    positions = slots.positions_for(options["attention"], "rotary")
    return stirred(nn.GPT(7, 8, 2, 2, context=16, feed_forward=4, positions=positions, **options))


@pytest.mark.parametrize("name", LAYERS)
@checks(*(getattr(variants, name) for name in variants.__all__), one_a_case=True)
def test_gradients(name):
    layer = stirred(LAYERS[name]())
    minirc.gradcheck(layer, minirc.randn(1, 4, 6))
    assert "no word sees ahead" in check_attention(layer, 6, causal=True)


@pytest.mark.parametrize("name", LAYERS)
def test_one_pass_chunks_and_the_recurrence_agree_in_values_and_gradients(name, device):
    layer, x = stirred(LAYERS[name]()), RNG.normal(size=(2, 11, 6))

    def in_pieces(seams):
        def run(x):
            cache = nn.KVCache()
            return minirc.concatenate(
                [slots.run(layer, y, cache) for y in minirc.split(x, seams, 1)], 1
            )

        return run

    expected = values_and_gradients(layer, layer, x)
    for run in (layer, lambda x: slots.run(layer, x), in_pieces(11), in_pieces([2, 3, 9])):
        assert_all_close(values_and_gradients(layer, run, x, device=device), expected)


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_counts_the_tokens_in_a_cache_of_its_own(name):
    layer, x, cache = stirred(LAYERS[name]()), minirc.randn(1, 5, 6), nn.KVCache()
    steps = [layer(x[:, t : t + 1], cache)[0].data for t in range(5)]
    np.testing.assert_allclose(np.hstack(steps), layer(x)[0].data, atol=1e-6)
    assert len(cache) == 5


@pytest.mark.parametrize("options", MODELS, ids=str)
def test_decoding_with_a_cache_changes_no_text_with_beams_or_a_knock_out(options, device):
    lm = LanguageModel(gpt(options).to(device), "abcdefg")
    for targets in ([], ["0.1"]):
        with nn.edit_attention(lm.model, nn.knock_out(lm.model, targets)):
            for how in ({"beams": 3}, {"seed": 0, "temperature": 2}):
                assert lm.generate("abca", 7, **how) == lm.generate("abca", 7, cache=False, **how)


@pytest.mark.parametrize("options", MODELS, ids=str)
def test_a_reordered_cache_gives_the_logits_of_one_pass_also_with_lora(options):
    nn.add_lora(model := gpt(options), 2)
    stirred(model)(IDS[::-1, :6], cache := model.new_cache())
    for layer in cache:
        layer.keep(np.array([1, 0, 0]))
    steps = [model(IDS[[0, 1, 1], t : t + 1], cache).data for t in range(6, 11)]
    np.testing.assert_allclose(np.hstack(steps), model(IDS[[0, 1, 1]]).data[:, 6:], atol=1e-9)


@pytest.mark.parametrize("name", LAYERS)
def test_the_recorded_weights_are_what_the_output_is_made_of(name):
    model = gpt({"attention": name})
    expected, heads = model(IDS).data, "blocks.1.attention.output:input"
    with nn.record_attention(model) as maps:
        logits = model(IDS)
    logits.sum().backward()
    np.testing.assert_allclose(logits.data, expected, atol=1e-9)
    for weights in maps.values():
        assert weights.shape == (2, 2, 11, 11)
        assert weights.grad.any()
        assert not np.triu(weights.data, 1).any()
    edits = nn.knock_out(model, ["1.0"])
    with nn.edit_attention(model, edits), nn.record_activations(model, [heads]) as found:
        model(IDS)
    assert found[heads].data.any(axis=(0, 1)).tolist() == [False] * 4 + [True] * 4


def test_what_each_cache_keeps():
    def numbers(length, **options):
        model = nn.GPT(7, 16, 2, 1, context=40, **options)
        model(np.zeros((1, length), int), cache := model.new_cache())
        assert all(x.data.base is None or x.data.base.size == x.size for x in cache[0].arrays())
        return cache[0].nbytes // 4

    for length in (10, 40):
        assert numbers(length, attention="latent") == length * (4 + 4)
        assert numbers(length, attention="sinks", window=3) == 2 * 2 * 16
        assert numbers(length, attention="linear") == 2 * (8 * 8 + 8)
        assert numbers(length, attention="delta") == 2 * 8 * 8 + 3 * 48


def test_linear_attention_is_its_quadratic_form():
    layer, x = stirred(variants.LinearAttention(6, 1)), minirc.randn(1, 9, 6, dtype=np.float64)
    q, k, v = (f(x).data[0] for f in (layer.query, layer.key, layer.value))
    q, k = (np.where(y > 0, y + 1, np.exp(y)) for y in (q, k))
    weights = np.tril(q @ k.T) / np.tril(q @ k.T).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(layer(x)[1].data[0, 0], weights, atol=1e-5)
    expected = layer.output(minirc.Tensor(weights @ v)).data
    np.testing.assert_allclose(slots.run(layer, x).data[0], expected, atol=1e-5)


def test_the_delta_rule_overwrites_and_stays_exact_when_one_key_repeats():
    k = minirc.ones(1, 1, 200, 4) / 2
    v, beta = minirc.randn(1, 1, 200, 4), minirc.ones(1, 1, 200, 1)
    output, _, weights = delta.chunk(k, k, v, 0 * beta, beta, minirc.zeros(1, 1, 4, 4))
    np.testing.assert_allclose(output.data, v.data, atol=1e-5)
    np.testing.assert_allclose(weights.data[0, 0], np.eye(200), atol=1e-5)


def test_alibi_has_the_papers_slopes_and_no_positions():
    assert alibi.slopes(8).tolist() == [2.0**-h for h in range(1, 9)]
    assert nn.GPT(7, 8, 2, 1, attention="alibi").options.positions == "none"
