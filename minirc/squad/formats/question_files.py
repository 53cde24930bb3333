"""Questions and predictions, read from any of the formats that people keep them in."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from minirc.errors import InputError
from minirc.files.reading import counted, json_values, read_text
from minirc.files.writing import PathLike
from minirc.squad.formats import offsets
from minirc.squad.formats.rows import Fields, Row, fields, json_rows, text_of
from minirc.squad.formats.spreadsheets import find_header, spreadsheet_rows
from minirc.squad.limits import check_passage, check_question
from minirc.squad.questions import GoldAnswer, Question

logger = logging.getLogger(__name__)


def read_questions(path: PathLike) -> list[Question]:
    """Every question in SQuAD's JSON, flat JSON rows, or a CSV or TSV, each with its own id."""
    reading = _Reading()
    for where, row in _rows(read_text(path), path):
        try:
            reading.add(row)
        except InputError as error:
            named = f" (id {row['id']})" if row.get("id") and isinstance(row["id"], str) else ""
            raise InputError(f"{where}{named}: {error}") from None
    if not reading.questions:
        raise InputError(f"{path} holds no questions")
    for notice, ids in reading.notices.items():
        logger.warning("%s: %s: %s", path, notice, counted(ids))
    return list(reading.questions.values())


def read_predictions(path: PathLike) -> dict[str, str]:
    """Answers by question id, from `{"id": "answer", ...}` or rows of `id`, `prediction_text`."""
    values = [value for _, value in json_values(read_text(path), path)]
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    mend = 'predictions look like {"question id": "answer", ...}'
    predictions = {}
    for value in values:
        if not isinstance(value, dict):
            raise InputError(f"{path} holds no predictions; {mend}")
        if "id" in value and "prediction_text" in value:
            value = {text_of(value["id"], f"{path}: an id"): value["prediction_text"]}
        elif len(values) > 1 or isinstance(value.get("data"), list):
            raise InputError(f"{path} holds no predictions, but perhaps questions; {mend}")
        for key, answer in value.items():
            predictions[key.strip()] = text_of(answer, f"{path}: the prediction for {key!r}")
    if not values:
        raise InputError(f"{path} is empty; {mend}")
    return predictions


def _rows(text: str, path: PathLike) -> Iterator[Row]:
    if re.match(r'\s*(\{|\[\s*([\[\]{"]|$))', text):  # `[Draft] Quiz 1` is a spreadsheet's title
        return json_rows(text, path)
    if header := find_header(text):
        return spreadsheet_rows(text, header, path)
    if not text.strip():
        raise InputError(f"{path} is empty")
    raise InputError(
        f"{path} is neither JSON nor a table with a row of column names; "
        f"it starts {text.lstrip()[:40]!r}, and a table needs context, question and answer"
    )


class _Reading:
    """The questions of one file so far, and the ids of those that needed mending."""

    def __init__(self) -> None:
        self.questions: dict[str, Question] = {}
        self.notices: dict[str, list[str]] = defaultdict(list)
        self._passages: dict[str, str] = {}  # so that questions on one passage share one string

    def add(self, row: Fields) -> None:
        for name in ("context", "question"):
            if name not in row:
                raise InputError(f'there is no "{name}"; each question needs one')
        context = text_of(row["context"], "the context")
        if context not in self._passages:
            check_passage(context)
        context = self._passages.setdefault(context, context)
        question = text_of(row["question"], "the question")
        check_question(question)
        key = text_of(row.get("id"), "the id").strip() or f"q{len(self.questions) + 1}"
        answers = tuple(self._locate(key, context, *answer) for answer in _given_answers(row))
        title = text_of(row.get("title"), "the title")
        self._keep(Question(key, context, question, answers, title))

    def _keep(self, new: Question) -> None:
        """Predictions are kept by id, so no two questions may share one."""
        old = self.questions.get(new.id)
        if old and (old.context, old.question) == (new.context, new.question):
            self._note("duplicate ids on the same question, whose answers were merged", new.id)
            new = replace(old, answers=tuple(dict.fromkeys(old.answers + new.answers)))
        elif old:
            while new.id in self.questions:
                new = replace(new, id=f"{new.id}#{len(self.questions) + 1}")
            self._note("duplicate ids on different questions, renamed id#position", new.id)
        self.questions[new.id] = new

    def _locate(self, key: str, context: str, text: str, start: int | None) -> GoldAnswer:
        if start is not None and context.startswith(text, start):
            return GoldAnswer(text, start)
        text = text.strip()
        if text not in context:
            spelling = offsets.respelled(context, text)
            if spelling is None:
                self._note("questions with an answer that is not in the passage", key)
                return GoldAnswer(text, None)
            self._note("questions with an answer respelled as the passage has it", key)
            text = spelling
        if start is None:
            self._note("questions with no answer_start, given the first occurrence", key)
            return GoldAnswer(text, offsets.first(context, text))
        if not context.startswith(text, start):
            self._note("questions with a wrong answer_start, moved to the nearest occurrence", key)
        return GoldAnswer(text, offsets.nearest(context, text, start))

    def _note(self, notice: str, key: str) -> None:
        if self.notices[notice][-1:] != [key]:
            self.notices[notice].append(key)


def _given_answers(row: Fields) -> Iterator[tuple[str, int | None]]:
    """Each answer's text and stated offset: SQuAD lists objects, and Hugging Face pairs lists."""
    if row.get("isimpossible") is True:
        return
    for answer in _as_list(row.get("answers")):
        texts, starts = answer, row.get("answer_start")
        if isinstance(answer, dict):
            answer = fields(answer, "an answer")
            if "text" not in answer:
                raise InputError('an answer has no "text"')
            texts, starts = answer["text"], answer.get("answer_start")
        for value, start in zip_longest(_as_list(texts), _as_list(starts)):
            if (text := text_of(value, "an answer")).strip():
                yield text, _offset(start)


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _offset(value: object) -> int | None:
    """A spreadsheet may show 1234 as 1234.0 or 1,234. A misreading is mended like a wrong one."""
    digits = re.sub(r"[.,]0{1,2}$|[.,'\s]", "", text_of(value, "answer_start"))
    return int(digits) if digits.isdecimal() and len(digits) < 10 else None
