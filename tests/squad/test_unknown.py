import pytest

from minirc import Reader
from minirc.squad import read_questions, tokenize
from minirc.squad.unknown import UnknownTextNotice

CHINESE = "这座桥于1932年开通。"
ENGLISH = "The bridge opened in 1932, after eight years of work."


@pytest.fixture(scope="module")
def check():
    batcher = Reader.load().batcher

    def check(notice, *texts):
        notice.check_words([tokenize(text).words for text in texts], batcher.words, batcher.chars)

    return check


@pytest.mark.parametrize(
    "text", [CHINESE, "Мост открыт.", "Die Brücke wurde 1932 nach acht langen Jahren eröffnet."]
)
def test_another_language_gets_one_notice_for_all_its_texts(check, caplog, text):
    check(UnknownTextNotice(), text, ENGLISH, text)
    [message] = caplog.messages
    assert "in 2 of 3 passages and questions, most words are unknown to the model" in message


@pytest.mark.parametrize(
    "text", [ENGLISH, "Zbigniew Brzezinski met Xiaoping.", "What does 桥 mean?", "1,482 – 9.81", ""]
)
def test_english_gets_none_even_with_rare_names(check, caplog, text):
    check(UnknownTextNotice(), text)
    assert not caplog.messages


def test_one_odd_text_in_a_large_file_gets_none(check, caplog):
    check(UnknownTextNotice(), CHINESE, *[ENGLISH] * 100)
    assert not caplog.messages


def test_scoring_one_set_again_does_not_repeat_the_notice(check, caplog):
    notice = UnknownTextNotice()
    for text in (CHINESE, CHINESE, CHINESE, "Мост открыт."):
        check(notice, text)
    assert ["'这'" in message for message in caplog.messages] == [True, False]


def test_word_pieces_are_unknown_by_their_id(caplog):
    notice, pieces = UnknownTextNotice(), ["这", "座", "山", "1932", "."]
    notice.check_pieces([(pieces, [1, 7, 8, 1, 1])], unknown_id=1)
    assert not caplog.messages
    notice.check_pieces([(pieces, [1, 1, 8, 9, 5])], unknown_id=1)
    assert "such as '这', '座'," in caplog.text


def test_squad_gets_none(check, real_data, caplog):
    questions = read_questions(real_data / "dev-v1.1.json.gz")
    check(UnknownTextNotice(), *{text for q in questions for text in (q.context, q.question)})
    assert "unknown to the model" not in caplog.text
