"""Answers as pandas, NumPy, Label Studio and MRQA write them."""

import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minirc.squad import GoldAnswer, evaluate, read_questions
from minirc.squad.formats.cells import unprinted

PASSAGE = "Tartu[15] is far. In Tartu, and O'Hara's Riga"
TARTU, RIGA = GoldAnswer("Tartu", 21), GoldAnswer("O'Hara's Riga", 32)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "quiz"


@pytest.mark.parametrize(
    ("answer", "start", "expected"),
    [
        ("['Tartu']", "[21]", [TARTU]),
        ("""['Tartu', "O'Hara's Riga"]""", "[21, 32]", [TARTU, RIGA]),
        ("""["Tartu", "O'Hara's Riga"]""", "[21.0, 32.0]", [TARTU, RIGA]),
        ("""['Tartu'\n "O'Hara's Riga"]""", "[ 21  32]", [TARTU, RIGA]),
        ("[np.str_('Tartu')]", "[np.int64(21)]", [TARTU]),
        ("('Tartu',)", "(21,)", [TARTU]),
        ("{'text': ['Tartu'], 'answer_start': [21]}", "", [TARTU]),
        ("{'text': array(['Tartu'], dtype=object), 'answer_start': array([21])}", "", [TARTU]),
        ("[{'text': 'Tartu', 'answer_start': 21}]", "", [TARTU]),
        ('[{"start": 21, "end": 26, "text": "Tartu", "labels": ["Answer"]}]', "", [TARTU]),
        ('[{"start": 21, "end": 26, "labels": ["Answer"]}]', "", [TARTU]),
        ("Tartu", "2.100000E+01", [TARTU]),
        ("[]", "[]", []),
        ("[15]", "5", [GoldAnswer("[15]", 5)]),
        ("['is far']", "[15]", [GoldAnswer("is far", 10)]),
        ("[citation needed]", "", [GoldAnswer("[citation needed]", None)]),
        ("[exit()]", "", [GoldAnswer("[exit()]", None)]),
    ],
    ids=range(17),
)
def test_a_cell_may_hold_a_list_or_an_object(path, answer, start, expected):
    with open(path, "w", encoding="utf-8", newline="") as file:
        names = ["", "context", "question", "answers.text", "answers.answer_start"]
        csv.writer(file).writerows([names, [0, PASSAGE, "['Where?']", answer, start]])
    [question] = read_questions(path)
    assert (question.question, list(question.answers)) == ("Where?", expected)


@given(st.lists(st.text() | st.integers()))
def test_any_printed_list_comes_back(items):
    for cell in (repr(items), json.dumps(items), f"[{' '.join(map(repr, items))}]"):
        assert unprinted(cell) == items


DETECTED = {
    "original": [{"text": "tartu", "char_spans": [[21, 25], [0, 4]]}],
    "hugging face": {"text": ["tartu"], "char_spans": [{"start": [21, 0], "end": [25, 4]}]},
}


@pytest.mark.parametrize("copy", DETECTED)
def test_mrqa_is_labelled_at_its_offsets_and_scored_on_all_its_answers(path, caplog, copy):
    qas = [
        {"qid": "a", "question": "Where?", "answers": ["Dorpat", "tartu", "Yuryev"]}
        | {"detected_answers": DETECTED[copy]}
    ]
    lines = [{"header": {"dataset": "Towns", "split": "dev"}}, {"context": PASSAGE, "qas": qas}]
    path.write_bytes("\n".join(map(json.dumps, lines)).encode())
    [question] = read_questions(path)
    assert question.answers == (TARTU, GoldAnswer("Dorpat", None), GoldAnswer("Yuryev", None))
    assert evaluate([question], {"a": "Dorpat"})["exact_match"] == 100
    assert "most answers" not in caplog.text
    path.write_bytes(json.dumps(lines).encode())
    assert read_questions(path) == [question]
