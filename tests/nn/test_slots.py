"""A student's own parts in a GPT."""

import numpy as np
import pytest

import minirc
from minirc import InputError, ShapeError, nn
from minirc.nn import slots

IDS = np.random.default_rng(0).integers(7, size=(3, 8))


class Whole(nn.Module):
    """It takes no cache, and names no map."""

    def __init__(self, dim, heads):
        self.value = nn.Linear(dim, dim)

    def forward(self, x):
        x = x[:, None]
        mask = np.tri(x.shape[2], dtype=bool)[None, None]
        output, weights = nn.scaled_dot_product_attention(x, x, self.value(x), mask)
        return output[:, 0], weights


class Recency(nn.CausalSelfAttention):
    def __init__(self, dim, heads, layer, **options):
        super().__init__(dim, heads, **options)
        self.slope = nn.Parameter(np.float32([1 + layer]))

    def attend(self, queries, keys, values, mask, i, j):
        scores = queries @ keys.mT - self.slope * (i - j) + j % 2
        weights = nn.tap(minirc.softmax(scores, mask=mask))
        return weights @ values, weights


class RunningMean(nn.Module):
    """Its state has a fixed size, and its weights cover only the new tokens."""

    needs_positions = False

    def __init__(self, dim):
        self.value = nn.Linear(dim, dim)

    def forward(self, x, cache=None):
        start, values = len(cache) if cache else 0, self.value(x)
        weights = nn.tap(minirc.ones(len(x), 1, 1, 1) * np.tri(x.shape[1]))
        totals = weights[:, 0] @ values + getattr(cache, "total", 0)
        if cache:
            cache.total = totals[:, -1:]
        return totals / (start + 1 + np.arange(x.shape[1]))[:, None], weights


class Shift(nn.Module):
    def __init__(self, dim):
        self.mix = nn.Linear(dim, dim)

    def forward(self, x):
        return self.mix(minirc.pad(x, [(0, 0), (1, 0), (0, 0)])[:, :-1])


@pytest.fixture(autouse=True)
def parts(monkeypatch):
    for slot in slots.PARTS:
        monkeypatch.setitem(slots.PARTS, slot, dict(slots.PARTS[slot]))
    for name, kind in {"whole": Whole, "recency": Recency, "mean": RunningMean}.items():
        slots.part("attention", name)(kind)
    slots.part("feed_forward", "shift")(Shift)


def gpt(**options):
    return nn.GPT(7, 8, 2, 3, context=8, **options).astype(np.float64)


def in_pieces(model, ids=IDS):
    """With the rows reordered halfway, as beam search does."""
    model(ids[[2, 0, 1], :3], cache := model.new_cache())
    for layer in cache:
        layer.keep(np.array([1, 2, 0]))
    return np.hstack([model(x, cache).data for x in np.split(ids[:, 3:], [1, 2], axis=1)])


MODELS = [
    {"attention": "whole"},
    {"attention": "recency", "positions": "rotary", "kv_heads": 1, "window": 3},
    {"attention": "mean"},
    {"attention": "mean,recency,whole"},
    {"feed_forward": "shift,standard", "positions": "none"},
]


@pytest.mark.parametrize("options", MODELS)
def test_decoding_equals_one_pass_also_with_a_head_knocked_out(options):
    model = gpt(**options)
    whole = model(IDS).data
    np.testing.assert_allclose(in_pieces(model), whole[:, 3:], atol=1e-12)
    with nn.edit_attention(model, nn.knock_out(model, ["1.0"])), nn.record_attention(model) as maps:
        edited = model(IDS).data
        assert not maps["blocks.1.attention.weights"].data[:, 0].any()
        np.testing.assert_allclose(in_pieces(model), edited[:, 3:], atol=1e-12)
    assert abs(edited - whole).max() > 1e-3


def test_a_subclass_gets_the_options_and_parts_take_turns():
    blocks = gpt(attention="recency,mean", positions="rotary", window=3).blocks
    assert [type(block.attention) for block in blocks] == [Recency, RunningMean, Recency]
    last = blocks[2].attention
    assert (last.rotary_base, last.window, last.slope.item()) == (10_000, 3, 3)


def test_positions_suit_the_parts():
    assert gpt(attention="mean").positions is None
    assert gpt(attention="mean,whole").options.positions == "learned"
    suited = [slots.positions_for(name, "rotary") for name in ("mean", "whole", "mean,recency")]
    assert suited == ["none", "learned", "rotary"]


def test_a_cache_counts_its_bytes_and_keeps_only_its_window():
    model = gpt(attention="mean,standard", window=3)
    model(IDS, cache := model.new_cache())
    assert [layer.nbytes for layer in cache] == [3 * 8 * 8, 2 * 3 * 2 * 8 * 8, 3 * 8 * 8]
    assert cache[1].keys.data.base is None
    cache[0].positions = np.arange(8)
    with pytest.raises(ShapeError, match="batch as its first axis"):
        cache[0].keep(np.array([0, 0]))


def test_an_edit_cannot_begin_after_the_past_was_summed_up():
    model = gpt(attention="mean")
    model(IDS[:, :2], cache := model.new_cache())
    edits = nn.knock_out(model, ["0.0"])
    with nn.edit_attention(model, edits), pytest.raises(InputError, match="new cache"):
        model(IDS[:, 2:], cache)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"attention": "other"}, "one of standard.*--plugin"),
        ({"feed_forward": "whole"}, "--feed-forward must be one of standard, shift"),
        ({"attention": "mean,mean,mean,whole"}, "4 parts for 3 layers"),
        ({"attention": "whole", "window": 2}, "`window`"),
        ({"attention": "whole", "positions": "rotary"}, "`rotary_base`"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        gpt(**options)


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (lambda self, x, mask: x, r"forward\(self, x\)"),
        (lambda self, x: x[:, :1], r"returned \(2, 1, 8\); expected \(2, 6, 8\)"),
        (lambda self, x: None, "not NoneType"),
        (lambda self, x, cache=None: x.cumsum(1), "token by token"),
    ],
)
def test_a_faulty_part_is_refused_when_the_model_is_made(forward, message):
    slots.part("attention", "faulty")(type("Faulty", (Whole,), {"forward": forward}))
    with pytest.raises(InputError, match=message):
        gpt(attention="faulty")


def test_a_part_that_sees_the_future_runs_and_is_reported_once(caplog):
    forward = {"forward": lambda self, x: x + x.mean(axis=1, keepdims=True)}
    slots.part("attention", "open")(type("Open", (Whole,), forward))
    model = gpt(attention="open")
    assert ["see later ones" in message for message in caplog.messages] == [True]
    model(IDS[:, :7], cache := model.new_cache())
    np.testing.assert_allclose(model(IDS[:, 7:], cache).data, model(IDS).data[:, 7:])


def test_what_a_feed_forward_part_returns_beside_its_output_is_no_attention_map():
    slots.part("feed_forward", "routed")(type("Routed", (Shift,), {"forward": lambda _, x: (x, x)}))
    model = gpt(feed_forward="routed")
    assert list(nn.knock_out(model, ["1.0"])) == ["blocks.1.attention.weights"]
