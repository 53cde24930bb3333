"""The validation set shares no passage with the training set, however the file was saved."""

import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minirc.squad import Question, read_questions
from minirc.squad.examples import hold_out


def table(path, title_every, context_every):
    """20 articles of 2 passages of 3 questions. A merged cell has its text in its first row."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["title", "context", "question", "answer"])
        for i in range(120):
            title = f"Article {i // 6}" * (i % title_every == 0)
            context = f"Passage {i // 3} is short." * (i % context_every == 0)
            writer.writerow([title, context, f"Question {i}?", "short"])
    return read_questions(path)


@pytest.mark.parametrize("title_every", [1, 3, 6])
@pytest.mark.parametrize("context_every", [1, 3])
def test_merged_cells_give_the_clean_files_split(tmp_path, title_every, context_every):
    clean, merged = table(tmp_path / "a", 1, 1), table(tmp_path / "b", title_every, context_every)
    assert merged == clean
    assert len(hold_out(merged)[1]) == 12


def test_a_passage_without_a_title_stays_so_where_titles_are_written_out(tmp_path):
    (tmp_path / "a").write_bytes(b"title,context,question\nA,a,1?\nA,a,2?\n,b,3?\n")
    assert [question.title for question in read_questions(tmp_path / "a")] == ["A", "A", ""]


SPELLINGS = ["Café {}.", " Café  {}.\n", "CAFE\u0301 {} ."]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 6), st.sampled_from(SPELLINGS))))
def test_no_passage_is_on_both_sides_whatever_the_titles_say(rows):
    questions = [
        Question(str(passage), spelling.format(passage), "?", title="t" * title)
        for passage, title, spelling in rows
    ]
    kept, held = hold_out(questions)
    assert not {q.id for q in kept} & {q.id for q in held}
    assert bool(held) == (len({q.id for q in questions}) > 1)
    assert hold_out(questions[::-1])[1] == held[::-1]
