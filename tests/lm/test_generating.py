import numpy as np
import pytest

import minirc
from minirc import InputError, Reader, nn
from minirc.lm import LanguageModel, patched_from
from minirc.lm.sampling import Sampling

LOGITS = np.log([0.1, 0.5, 0.25, 0.15])


def untrained(**options):
    return LanguageModel(nn.GPT(6, 8, 2, 2, context=8, tied=False, **options), "\nabc é")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [2, 10, 5, 3]),
        ({"temperature": 0.5}, [4, 100, 25, 9]),
        ({"temperature": 1e-320}, [0, 1, 0, 0]),
        ({"top_k": 2}, [0, 2, 1, 0]),
        ({"top_k": 9}, [2, 10, 5, 3]),
        ({"top_p": 0.01}, [0, 1, 0, 0]),
        ({"top_p": 0.76}, [0, 10, 5, 3]),
        ({"top_p": 1}, [2, 10, 5, 3]),
        ({"top_k": 3, "top_p": 0.8}, [0, 2, 1, 0]),  # of what the top k leave
    ],
)
def test_temperature_top_k_and_top_p(options, expected):
    p = Sampling(**{"temperature": 1} | options).probabilities(LOGITS)
    np.testing.assert_allclose(p, np.divide(expected, sum(expected)))


@pytest.mark.parametrize("options", [{}, {"positions": "rotary", "kv_heads": 1, "window": 3}])
def test_cached_generation_equals_uncached_past_the_context_too(options, device):
    lm = untrained(**options)
    text = lm.generate("ab", 20, seed=1, cache=False)
    lm.model.to(device)
    assert lm.generate("ab", 20, seed=1) == text != lm.generate("ab", 20, seed=2)
    assert len(text) == 20


def test_greedy_text_is_the_likeliest_token_each_time_without_dropout():
    lm = untrained(dropout=0.5)
    text = "ab" + lm.generate("ab", 7, temperature=0)
    assert all(lm.next_tokens(text[:n], 1)[0][0] == text[n] for n in range(2, 9))
    assert lm.model.training


def test_a_stream_computes_only_what_is_taken():
    assert len(next(untrained().stream("a", 10**9))) == 1


BLOCKS = {
    "edit_attention": lambda lm: nn.edit_attention(lm.model, nn.knock_out(lm.model, ["0.0"])),
    "record_attention": lambda lm: nn.record_attention(lm.model),
    "edit_activations": lambda lm: nn.edit_activations(lm.model, {"norm": lambda x: -x}),
    "record_activations": lambda lm: nn.record_activations(lm.model, ["norm"]),
    "patched_from": lambda lm: patched_from(lm, "cc", streams=[0]),
    "plain": lambda lm: minirc.plain(),
}


@pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)
def test_a_stream_is_refused_once_a_block_that_it_was_made_in_has_ended(block):
    lm = untrained()
    with nn.record_attention(lm.model):
        with block(lm):
            unread, begun = lm.stream("ab"), lm.stream("ab")
            next(begun)
        for stream in (unread, begun):
            with pytest.raises(InputError, match="Read the stream inside the block"):
                next(stream)


def test_a_stream_is_edited_by_the_block_that_it_is_read_in():
    lm, options = untrained(), {"tokens": 5, "temperature": 0}
    earlier = lm.stream("ab", **options)
    with BLOCKS["edit_activations"](lm):
        edited = lm.generate("ab", **options)
        assert "".join(earlier) == edited
    assert edited != lm.generate("ab", **options)


def test_a_stream_that_is_half_read_leaves_dropout_on():
    lm = untrained(dropout=0.5)
    stream = lm.stream("ab")
    next(stream)
    assert lm.model.blocks[0].dropout.training


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ("", {}, "prompt is empty"),
        ("a" * 9, {}, "9 characters, and the model reads at most 8"),
        ("a中\tb中", {}, r"'中', '\\t'"),
        ("a", {"tokens": -1}, "tokens must be"),
        ("a", {"temperature": -1}, "--temperature"),
        ("a", {"temperature": float("nan")}, "--temperature"),
        ("a", {"top_k": -1}, "--top-k"),
        ("a", {"top_p": 90}, "--top-p"),
    ],
)
def test_a_bad_prompt_or_option_is_refused_before_any_text(prompt, options, message):
    with pytest.raises(InputError, match=message):
        untrained().stream(prompt, **options)


def test_line_ends_and_accents_may_be_spelt_either_way():
    assert untrained().encode("e\u0301\r\n") == [5, 0]


def test_a_saved_model_opens_the_same_and_leaves_the_seed_alone(tmp_path):
    lm = untrained(norm="rms", activation="swiglu", window=3)
    lm.save(tmp_path / "m.safetensors")
    state = minirc.autograd.support.random.generator.bit_generator.state
    assert LanguageModel.load(tmp_path / "m.safetensors").next_tokens("abc a") == lm.next_tokens(
        "abc a"
    )
    assert minirc.autograd.support.random.generator.bit_generator.state == state


def test_a_model_that_would_open_as_another_is_not_saved(tmp_path):
    for name, value in (("window", 2), ("query", nn.SwiGLU(8)), ("forward", abs)):
        lm = untrained()
        setattr(lm.model.blocks[1].attention, name, value)
        with pytest.raises(InputError, match=f"blocks.1.attention.{name}"):
            lm.save(tmp_path / "m.safetensors")


def test_the_wrong_kind_of_model_is_named(tmp_path):
    untrained().save(tmp_path / "lm.safetensors")
    Reader.load().save(tmp_path / "reader.safetensors")
    with pytest.raises(InputError, match="holds a reader"):
        LanguageModel.load(tmp_path / "reader.safetensors")
    with pytest.raises(InputError, match="holds a language model"):
        Reader.load(tmp_path / "lm.safetensors")
    with pytest.raises(InputError, match="does not exist"):
        LanguageModel.load(tmp_path / "nothing")
    with pytest.raises(InputError, match="3 tokens"):
        LanguageModel(untrained().model, "abc")
