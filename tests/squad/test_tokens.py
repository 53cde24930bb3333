import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from minirc.squad import tokenize
from minirc.squad.tokens import cuts_a_token, whole_characters


@settings(max_examples=200)
@given(st.text(st.characters(exclude_categories=())) | st.text("aé1.,'’s \n\u0301\ufeff中U"))
@example(" Rome fell")
@example("İzmir is warm")
@example("say \"hi\" or ''bye''")
def test_tokens_are_slices_of_the_text_and_miss_nothing_visible(text):
    tokens = tokenize(text)
    assert [text[a:b] for a, b in zip(tokens.starts, tokens.ends, strict=True)] == tokens.words
    assert (tokens.starts[1:] >= tokens.ends[:-1]).all()
    visible = "".join(text.replace("\ufeff", "").replace("\u200b", "").split())
    assert "".join(tokens.words) == visible


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It cost $1,000.50, or 3.5%.", "It cost $ 1,000.50 , or 3.5 % ."),
        ("The U.S. Navy's 1990s (post-war)", "The U.S. Navy 's 1990s ( post - war )"),
        ("cafe\u0301 हिन्दी 北京", "cafe\u0301 हिन्दी 北 京"),
    ],
)
def test_where_words_are_split(text, words):
    assert tokenize(text).words == words.split()


def test_characters_are_mapped_to_the_tokens_that_overlap_them():
    assert tokenize(" Rome fell").covering(1, 5) == (0, 0)
    assert tokenize("İzmir is warm").covering(9, 13) == (2, 2)
    assert tokenize("the 1990s").covering(4, 8) == (1, 1)
    assert tokenize("a  b c").covering(1, 6) == (1, 2)
    assert tokenize("a  b c").covering(1, 3) is None


@given(st.text("aU.S,1's é中\n", max_size=12))
def test_a_cut_is_inside_a_token_just_where_the_tokeniser_has_one(text):
    tokens = tokenize(text)
    for cut in range(len(text) + 1):
        inside = ((tokens.starts < cut) & (cut < tokens.ends)).any()
        assert cuts_a_token(text, 0, cut) == cuts_a_token(text, cut, len(text)) == inside


@pytest.mark.parametrize("character", ["e\u0301", "चे", "हुँ", "\u1112\u1161\u11ab", "👩🏽\u200d🚀"])
def test_a_span_is_widened_to_whole_characters(character):
    text = f"a{character}b"
    for inside in range(1, 1 + len(character)):
        assert whole_characters(text, inside, inside + 1) == (1, len(text) - 1)
    assert whole_characters(text, 0, 1) == (0, 1)
