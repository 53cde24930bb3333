"""The language model's ideas, each against its equation, and then the whole model."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import minirc
from minirc import InputError, ShapeError, Tensor, fused, nn
from minirc.fused import gelu
from minirc.nn.flash_attention import attend_in_blocks
from tests.support.checking import assert_twins_agree, checks, gradcheck_layer, rngs, with_twins

RNG = np.random.default_rng(0)
IDS = RNG.integers(7, size=(2, 9))
LLAMA = {"positions": "rotary", "norm": "rms", "activation": "swiglu", "bias": False}
KINDS = {
    "gpt2": {},
    "llama": LLAMA | {"kv_heads": 2, "tied": False},
    "window": {"positions": "rotary", "window": 3, "kv_heads": 1},
}


def small(kind="gpt2", layers=2):
    return nn.GPT(7, 16, 4, layers, context=9, feed_forward=5, **KINDS[kind]).astype(np.float64)


def tensors(*shapes, rng=RNG):
    return [Tensor(rng.normal(size=shape), requires_grad=True) for shape in shapes]


@checks(nn.RMSNorm, nn.SwiGLU)
def test_rms_norm_and_swiglu_are_their_equations():
    norm, network, x = nn.RMSNorm(2, eps=0.5), nn.SwiGLU(2, 3), RNG.normal(size=(4, 2))
    norm.weight.data = np.array([1.0, 2.0])
    np.testing.assert_allclose(norm(Tensor([1.0, 4.0])).data, [1 / 3, 8 / 3], rtol=1e-6)
    gate = x @ network.gate.weight.data
    hidden = gate / (1 + np.exp(-gate)) * (x @ network.expand.weight.data)
    np.testing.assert_allclose(network(Tensor(x)).data, hidden @ network.contract.weight.data)
    for layer in (norm, network):
        gradcheck_layer(layer, layer, x)


@checks(fused.norms.rms_norm)
@with_twins()
def test_the_fused_rms_norm_passes_gradcheck():
    minirc.gradcheck(nn.RMSNorm(3), RNG.normal(size=(2, 4, 3)))


@checks(gelu.gelu_tanh)
def test_the_gelu_twin_agrees_far_from_zero_too(device, monkeypatch):
    monkeypatch.setitem(gelu.BLOCK, device, 70)  # two blocks and a part of one
    layer = nn.FeedForward(3, 40, "gelu_tanh").astype(np.float64)
    minirc.gradcheck(gelu.gelu_tanh, RNG.normal(size=(2, 3)) * 2)
    x = RNG.normal(size=(4, 3)) * [[1], [5], [50], [1e4]]
    assert_twins_agree(layer, layer, x, device=device, tolerance=1e-7)


def test_a_gelu_of_your_own_runs_in_place_of_the_twin(monkeypatch):
    layer, x = nn.FeedForward(2, 3, "gelu_tanh"), minirc.ones(1, 2)
    for owner, change in (
        (vars(nn.feed_forward), monkeypatch.setitem),
        (nn.feed_forward.ACTIVATIONS, monkeypatch.setitem),
    ):
        change(owner, "gelu_tanh", lambda x: x * 0)
        np.testing.assert_array_equal(layer(x).data[0], layer.contract.bias.data)
        monkeypatch.undo()


@pytest.mark.parametrize("layer", [nn.SinusoidalPositions(4), nn.LearnedPositions(4, 6), nn.rotate])
def test_positions_can_start_later(layer):
    [x] = tensors((2, 6, 4))
    np.testing.assert_allclose(layer(x[:, 4:], start=4).data, layer(x).data[:, 4:])


def test_a_start_outside_the_table_is_refused():
    [x], layer = tensors((1, 2, 4)), nn.LearnedPositions(4, 6)
    with pytest.raises(ValueError, match="start must be"):
        layer(x, start=-1)
    with pytest.raises(IndexError, match=r"0\.\.5, got 6"):
        layer(x, start=5)


def test_the_causal_mask_aligns_at_the_bottom_right():
    assert nn.causal_mask(1, 3).tolist() == [[True, True, True]]
    assert nn.causal_mask(2, 4, window=2).astype(int).tolist() == [[0, 1, 1, 0], [0, 0, 1, 1]]


@checks(nn.CausalSelfAttention)
def test_grouped_queries_in_a_window_match_a_loop():
    layer = nn.CausalSelfAttention(8, 4, kv_heads=2, window=3).astype(np.float64)
    [x], attended = tensors((1, 5, 8)), np.zeros((5, 4, 2))
    q, k, v = (f(x).data.reshape(5, -1, 2) for f in (layer.query, layer.key, layer.value))
    for i, head in np.ndindex(5, 4):
        seen = slice(max(0, i - 2), i + 1)
        weights = np.exp(k[seen, head // 2] @ q[i, head] / np.sqrt(2))
        attended[i, head] = weights / weights.sum() @ v[seen, head // 2]
    expected = layer.output(Tensor(attended.reshape(1, 5, 8)))
    np.testing.assert_allclose(layer(x)[0].data, expected.data)
    gradcheck_layer(layer, layer, x.data)


@pytest.mark.parametrize("kind", KINDS)
@checks(nn.GPT)
def test_gradients_of_the_whole_model(kind):
    minirc.gradcheck(nn.GPT(7, 4, 2, 1, context=3, feed_forward=3, **KINDS[kind]), IDS[:1, :3])


@pytest.mark.parametrize("kind", KINDS)
def test_no_logit_depends_on_a_later_token(kind):
    model = small(kind)
    logits = model(IDS).data
    for place in range(9):
        changed = IDS.copy()
        changed[:, place] = (IDS[:, place] + 1) % 7
        moved = np.abs(model(changed).data - logits).max(axis=(0, 2))
        assert not moved[:place].any()
        assert moved[place] > 1e-3


def test_each_layer_carries_news_one_window_further():
    model, changed = small("window"), IDS.copy()
    changed[:, 0] = (IDS[:, 0] + 1) % 7
    moved = (model(changed).data != model(IDS).data).any(axis=(0, 2))
    assert moved.tolist() == [True] * 5 + [False] * 4


@pytest.mark.parametrize("kind", KINDS)
def test_a_cache_changes_no_logit_and_no_gradient(kind, device):
    model = small(kind)
    whole = model(IDS)
    (whole * whole).sum().backward()
    expected = [p.grad for p in model.parameters()]
    model.to(device).zero_grad()
    cache = model.new_cache()
    pieces = minirc.concatenate([model(x, cache) for x in np.split(IDS, [3, 4, 5], axis=1)], 1)
    (pieces * pieces).sum().backward()
    np.testing.assert_allclose(pieces.numpy(), whole.data, atol=1e-12)
    np.testing.assert_allclose(model(IDS, last=True).numpy(), whole.data[:, -1], atol=1e-12)
    for parameter, grad in zip(model.to("cpu").parameters(), expected, strict=True):
        np.testing.assert_allclose(parameter.grad, grad, atol=1e-9)
    kept = KINDS[kind].get("window", 10) - 1
    assert cache[0].keys.shape == (2, KINDS[kind].get("kv_heads", 4), kept, 4)


def test_mistakes_with_a_model_name_their_cause():
    model = small()
    model(IDS[:, :8], cache := model.new_cache())
    for arguments, error, message in [
        (("hello",), TypeError, "not text"),
        ((IDS[0],), ShapeError, r"expected \(batch, length\)"),
        ((IDS[:, :0],), ShapeError, "at least one token"),
        ((IDS + 7,), IndexError, "0..6"),
        ((np.tile(IDS, 2),), ShapeError, "18 tokens, and its context is 9"),
        ((IDS[:, :2], cache), ShapeError, "after 8 in its cache"),
        ((IDS[:1, :1], cache), ShapeError, "batch of 1"),
        ((IDS, IDS > 0), TypeError, "new_cache"),
        ((IDS[:, :1], [cache[0], nn.KVCache()]), ValueError, "half filled"),
    ]:
        with pytest.raises(error, match=message):
            model(*arguments)
    for options in ({"kv_heads": 3}, {"window": 0}, {"norm": "batch"}, {"context": 1.5}):
        with pytest.raises(ValueError, match=r"cannot share|must be"):
            nn.GPT(7, 8, 4, 1, **options)


@given(st.integers(1, 7), st.integers(0, 4), st.integers(1, 8), st.integers(-1, 5), rngs)
def test_attention_in_blocks_is_plain_attention(queries, cached, block, window, rng):
    causal, window = window >= 0, max(window, 0) or None
    given = tensors((2, queries, 3), (2, queries + cached, 3), (2, queries + cached, 4), rng=rng)
    given[0].data *= rng.choice([1, 1000])  # large scores must not overflow
    mask = nn.causal_mask(queries, queries + cached, window) if causal else None
    found = []
    for y in (
        nn.blockwise_attention(*given, causal=causal, window=window, block=block),
        nn.scaled_dot_product_attention(*given, mask)[0],
    ):
        y.backward(np.cos(np.arange(y.size)).reshape(y.shape))
        found.append([y.data, *(x.grad for x in given)])
        for x in given:
            x.grad = None
    for ours, plain in zip(*found, strict=True):
        np.testing.assert_allclose(ours, plain, atol=1e-8)


@checks(attend_in_blocks)
def test_attention_in_blocks_has_two_derivatives_and_runs_on_any_device(device):
    given, options = tensors((4, 3), (5, 3), (5, 2)), {"causal": True, "window": 3, "block": 2}
    minirc.gradcheck(nn.blockwise_attention, *given, **options)
    minirc.gradcheck(nn.blockwise_attention, *given, order=2, **options)
    moved = nn.blockwise_attention(*(x.to(device) for x in given), **options)
    moved.sum().backward()
    np.testing.assert_allclose(moved.numpy(), nn.blockwise_attention(*given, **options).data)


def test_attention_in_blocks_makes_no_square_array():
    given = tensors(*[(1024, 2)] * 3)
    tracemalloc.start()
    nn.blockwise_attention(*given, causal=True, block=64).sum().backward()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1024**2 / 2  # not even one of booleans


def test_attention_in_blocks_refuses_what_it_would_get_wrong():
    long, short, batched = tensors((3, 2), (2, 2), (4, 2, 2))
    with pytest.raises(ShapeError, match="3 queries and 2 keys"):
        nn.blockwise_attention(long, short, short, causal=True)
    with pytest.raises(ShapeError, match="same leading axes"):
        nn.blockwise_attention(long, batched, batched)
    with pytest.raises(ValueError, match="needs causal"):
        nn.blockwise_attention(long, long, long, window=2)


@checks(nn.BahdanauDecoder)
def test_bahdanaus_decoder_looks_with_its_last_state_and_ignores_padding(device):
    decoder, [memory] = nn.BahdanauDecoder(7, 3, 2).astype(np.float64), tensors((2, 4, 3))
    mask = np.array([[True] * 4, [False, True, True, False]])
    minirc.gradcheck(decoder, IDS[:, :2], memory, mask)

    h, rows = memory[1, 1:3], []
    state, scores = decoder.first_state(h[:1]).tanh(), decoder.attention.scores
    for word in decoder.embedding(IDS[1, :3, None]):
        alpha = minirc.softmax((scores.key(h) + scores.query(state)).tanh() @ scores.v)
        attended = (alpha @ h)[None]
        state = decoder.cell(minirc.concatenate([word, attended], 1), state)
        rows.append(decoder.output(minirc.concatenate([state, attended, word], 1)).data[0])
    logits, alignment = decoder.to(device)(IDS[:, :3], memory.to(device), mask)
    np.testing.assert_allclose(logits.numpy()[1], rows)
    np.testing.assert_allclose(alignment.numpy()[1, -1], [0, *alpha.data, 0])


def test_activations_can_be_recorded_and_replaced():
    model, names = small(), ["blocks.0", "blocks.1:input", "blocks.1.attention", "blocks.1"]
    with nn.record_activations(model, names) as found, nn.record_attention(model) as maps:
        logits = model(IDS)
    logits.sum().backward()
    assert found["blocks.0"] is found["blocks.1:input"]
    assert found["blocks.1.attention"].grad.shape == (2, 9, 16)
    assert len(maps) == 2
    np.testing.assert_array_equal(model.logits(found["blocks.1"]).data, logits.data)
    with nn.edit_activations(model, {"blocks.1:input": lambda x: found["blocks.0"].data}):
        np.testing.assert_allclose(model(IDS * 0).data, logits.data)
    assert not np.allclose(model(IDS * 0).data, logits.data)


def test_mistaken_activations_are_refused():
    model = small()
    for edits, error, message in [
        ({"blocks.2": abs}, InputError, "no layer 'blocks.2'"),
        ({"tokens:input": abs}, InputError, "not a Tensor"),
        ({"blocks.0": lambda x: None}, TypeError, "returned None"),
        ({"blocks.0": lambda x: x[:, :2]}, ShapeError, "returned shape"),
    ]:
        with pytest.raises(error, match=message), nn.edit_activations(model, edits):
            model(IDS)
