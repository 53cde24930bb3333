"""Workbooks and Parquet. pandas wrote the workbooks' sheets: Notes, Train, Dev and Results."""

import sys
import zipfile
from pathlib import Path

import pytest

from minirc.errors import InputError
from minirc.files import reading
from minirc.squad import GoldAnswer, Question, read_predictions, read_questions

WORKBOOKS = Path(__file__).parent / "workbooks"
PASSAGE = "The café opened on 4 July 1932.\nSome 1,000 guests, or 50%, came."
each_workbook = pytest.mark.parametrize("name", ["quiz.xlsx", "quiz.ods"])


@each_workbook
def test_a_workbook_gives_its_numbers_and_dates_as_the_passage_spells_them(name, caplog):
    assert read_questions(WORKBOOKS / name) == [
        Question("a", PASSAGE, "In what year?", (GoldAnswer("1932", 26),)),
        Question("b", PASSAGE, "When?", (GoldAnswer("4 July 1932", 19),)),
        Question("7", PASSAGE, "How many?", (GoldAnswer("1,000", 37),)),
        Question("d", PASSAGE, "What share?", (GoldAnswer("50%", 54),)),
        Question("e", PASSAGE, "What opened?", (GoldAnswer("café", 4),)),
    ]
    assert "only the sheet Train is read; sheets left out: 1 (Dev)" in caplog.text
    assert "which get the one above: 4 (row 5, row 6, row 7, ...)" in caplog.text


@each_workbook
def test_predictions_come_from_their_own_sheet_and_not_from_the_gold_answers(name):
    assert read_predictions(WORKBOOKS / name) == {"a": "1932", "7": "guests"}


@each_workbook
def test_a_workbook_is_held_to_the_size_limit_unzipped(name, monkeypatch):
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", (WORKBOOKS / name).stat().st_size)
    with pytest.raises(InputError, match="over the limit"):
        read_questions(WORKBOOKS / name)


def test_a_cut_workbook_and_a_letter_are_refused(tmp_path):
    path = tmp_path / "quiz"
    path.write_bytes((WORKBOOKS / "quiz.xlsx").read_bytes()[:-100])
    with pytest.raises(InputError, match="quiz is damaged or cut short"):
        read_questions(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
        archive.writestr("word/document.xml", "<document/>")
    with pytest.raises(InputError, match="quiz is not a workbook"):
        read_questions(path)


@pytest.fixture
def parquet(tmp_path):
    pyarrow, writer = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")

    def write(rows):
        writer.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "quiz")
        return tmp_path / "quiz"

    return write


ROW = {"id": "a", "title": "Cafés", "context": PASSAGE, "question": "When?", "picture": b"\0"} | {
    "answers": {"text": ["1932", "4 July 1932"], "answer_start": [26, 19]}
}


def test_parquet_is_read_as_hugging_face_serves_it(parquet):
    answers = (GoldAnswer("1932", 26), GoldAnswer("4 July 1932", 19))
    assert read_questions(parquet([ROW])) == [Question("a", PASSAGE, "When?", answers, "Cafés")]
    assert read_predictions(parquet([{"id": 7, "prediction": "1932"}])) == {"7": "1932"}


def test_bad_parquet_is_refused(parquet, monkeypatch):
    with pytest.raises(InputError, match='quiz, row 1: there is no "context"'):
        read_questions(parquet([{"label": 1}]))
    path = parquet([ROW] * 1000)
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", path.stat().st_size)
    with pytest.raises(InputError, match="over the limit"):
        read_questions(path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="quiz is damaged or cut short"):
        read_questions(path)


def test_a_missing_library_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    (tmp_path / "quiz").write_bytes(b"PAR1\x15\x04")
    with pytest.raises(InputError, match=r'pip install "\.\[parquet\]"'):
        read_questions(tmp_path / "quiz")
