import pytest

from minirc.errors import InputError
from minirc.squad import check_passage, check_question
from minirc.squad.limits import MAX_PASSAGE, MAX_QUESTION, MAX_WORD


@pytest.mark.parametrize("check", [check_passage, check_question])
@pytest.mark.parametrize("text", ["", " \n\t", "\xa0", "\u200b \ufeff"])
def test_text_without_a_token_is_blank(check, text):
    with pytest.raises(InputError, match="is blank"):
        check(text)


@pytest.mark.parametrize(
    ("check", "longest"),
    [
        (check_passage, "a " * (MAX_PASSAGE // 2 - 1) + "ab"),
        (check_passage, "see " + "a" * MAX_WORD),
        (check_question, " " * 30_000 + "a" * MAX_QUESTION),
    ],
    ids=["passage", "word", "question"],
)
def test_one_character_past_a_limit_is_refused(check, longest):
    check(longest)
    with pytest.raises(InputError, match="the limit is"):
        check(longest + "a")


def test_a_long_run_of_chinese_is_not_one_word():
    check_passage("中" * 2 * MAX_WORD)
    with pytest.raises(InputError, match="starting 'aaa"):
        check_passage("中" + "a" * 2 * MAX_WORD)
