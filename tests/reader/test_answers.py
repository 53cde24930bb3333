"""Spans, windows and Reader.answer."""

from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import minirc
from minirc.reader import ReaderConfig
from minirc.reader.spans import Reading, choose_span, rank_spans
from minirc.reader.windows import join_windows, split_windows
from minirc.reader.word_reader import WordReader
from minirc.squad import Question, WordVectors, tokenize
from tests.support.checking import rngs
from tests.support.readers import EXAMPLES, QUESTIONS, TINY, tiny_reader


def test_the_best_span_need_not_have_the_best_start():
    p_start, p_end = np.array([0.4, 0, 0.6]), np.array([0.1, 0.8, 0.1])
    assert choose_span(p_start, p_end) == (0, 1)
    assert choose_span(p_start, p_end, greedy=True) == (2, 2)


@given(length=st.integers(1, 30), cap=st.integers(1, 25), rng=rngs)
def test_the_chosen_span_beats_every_allowed_one(length, cap, rng):
    p_start, p_end = rng.random((2, length))
    allowed = [(i, j) for i in range(length) for j in range(i, min(i + cap, length))]
    best = max(allowed, key=lambda span: p_start[span[0]] * p_end[span[1]])
    assert choose_span(p_start, p_end, cap) == best
    ranked = sorted(allowed, key=lambda span: -p_start[span[0]] * p_end[span[1]])
    assert rank_spans(p_start, p_end, cap, 6) == ranked[:6]


def test_an_answer_is_a_slice_of_the_passage():
    context = " It cost  $1,000 (net)."
    logits = np.log([[0.1, 0.1, 0.5, 0.075, 0.075, 0.05, 0.05, 0.05], [0.05] * 6 + [0.6, 0.1]])
    answer = Reading(context, tokenize(context), logits).answer()
    assert (answer.text, answer.start, answer.end) == ("$1,000 (net)", 10, 22)
    assert answer.probability == pytest.approx(0.3)


def answer_at(context, word):
    tokens = tokenize(context)
    return Reading(context, tokens, np.tile(np.array(tokens.words) == word, (2, 1)) * 99).answer()


def test_an_answer_shows_its_passage_in_a_notebook_and_has_four_fields():
    answer = answer_at("<b>$5 & $6 for 中\ud800", "for")
    shown = "&lt;b&gt;<span>$</span>5 &amp; <span>$</span>6 <mark>for</mark> 中?</p>"
    assert shown in answer._repr_html_()
    assert asdict(answer) == {"text": "for", "start": 11, "end": 14, "probability": 1}
    bare = minirc.Answer(**asdict(answer))
    assert (bare, repr(bare)) == (answer, repr(answer))
    assert "><mark>for</mark></p>" in bare._repr_html_()


def test_a_notebook_shows_only_the_surroundings_of_an_answer_in_a_long_passage():
    shown = answer_at("a " * 9000 + "owl" + " b" * 9000, "owl")._repr_html_()
    assert "… " + "a " * 1000 + "<mark>owl</mark>" + " b" * 1000 + " …" in shown


@given(length=st.integers(1, 200), size=st.integers(1, 40))
def test_windows_give_every_token_once_and_from_their_middle(length, size):
    windows = split_windows(length, size)
    places = [np.arange(length)[window] for window in windows]
    assert {len(place) for place in places} == {min(size, length)}
    margins = [np.minimum(place - place[0], place[-1] - place) for place in places]
    tokens, margin = join_windows(windows, [np.stack(x) for x in zip(places, margins, strict=True)])
    assert tokens.tolist() == list(range(length))
    assert (margin[size // 8 : length - size // 8] >= size // 8).all()


def test_a_long_passage_is_read_to_its_end(device):
    reader, context = tiny_reader(max_context=8), "The mill cost 1,000 crowns in 1802. " * 6
    reader.model.to(device)

    def logits(text):
        return dict(reader.read([("Rain", "What?"), (text, "When?")]))[1].logits

    long = logits(context + "Owls hunt")
    assert long.shape == (2, 50)
    tail = logits("cost 1,000 crowns in 1802. Owls hunt")
    np.testing.assert_allclose(long[:, -3:], tail[:, -3:], atol=1e-5)


def test_predicting_leaves_the_model_as_it_was_and_matches_answering():
    reader = tiny_reader()
    predictions = reader.predict(QUESTIONS)
    assert reader.model.training
    assert predictions == {q.id: reader.answer(q.context, q.question).text for q in QUESTIONS}


@pytest.mark.parametrize(("context", "question"), [(" \n", "Why?"), ("Rain", ""), ("\ufeff", "a")])
def test_blank_text_is_refused(context, question):
    with pytest.raises(minirc.InputError, match="blank"):
        tiny_reader().answer(context, question)
    with pytest.raises(minirc.InputError, match=r"question q7: .*blank"):
        tiny_reader().predict([Question("q7", context, question)])


def test_a_pretrained_vector_serves_a_word_that_training_never_saw(caplog):
    caplog.set_level("INFO")
    vectors = WordVectors(["the", "paris"], np.float32([[1, 2], [3, 4]]))
    reader = WordReader.untrained(ReaderConfig(**TINY), EXAMPLES, vectors)
    ids = [reader.batcher.words.word_id(word) for word in ("Paris", "Lyon")]
    assert reader.model.words(ids).data.tolist() == [[3, 4], [0, 0]]
    assert not reader.model.words.weight.requires_grad
    assert "word vectors cover 4.7% of the training text" in caplog.text  # 2 words of 43
