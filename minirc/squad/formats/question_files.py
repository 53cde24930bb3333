"""Questions, read from any of the formats that people keep them in."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

from minirc.errors import InputError
from minirc.files import tables
from minirc.files.reading import fitting_in_memory, read_bytes, to_text
from minirc.files.writing import PathLike
from minirc.squad.formats import offsets, spreadsheets
from minirc.squad.formats.answers import Given, given_answers
from minirc.squad.formats.cells import unprinted
from minirc.squad.formats.notices import INSIDE_A_TOKEN, Notices
from minirc.squad.formats.rows import (
    Fields,
    Row,
    is_json,
    json_rows,
    parquet_rows,
    text_named,
    text_of,
)
from minirc.squad.limits import check_passage, check_question
from minirc.squad.questions import Question
from minirc.squad.tokens import cuts_a_token


def read_questions(path: PathLike) -> list[Question]:
    """Every question in a JSON, CSV, TSV, workbook or Parquet file, each with its own id."""
    with fitting_in_memory(path):
        return _questions(path)


def _questions(path: PathLike) -> list[Question]:
    notices, passages, unchecked = Notices(path), dict[str, str](), []
    for where, row in _rows(path, notices):
        try:
            unchecked.append(_parse(text_named(row), passages))
        except InputError as error:
            named = f" (id {row['id']})" if row.get("id") and isinstance(row["id"], str) else ""
            raise InputError(f"{where}{named}: {error}") from None
    if not unchecked:
        raise InputError(f"{path} holds no questions")

    unit = offsets.likeliest_unit((q.context, *each) for q, given in unchecked for each in given)
    by_id: dict[str, Question] = {}
    for question, given in unchecked:
        key = question.id or f"q{len(by_id) + 1}"
        note = partial(_note, notices, key)
        answers = tuple(offsets.locate(question.context, *each, unit, note) for each in given)
        _keep(
            Question(key, question.context, question.question, answers, question.title),
            by_id,
            notices,
        )
    questions = list(by_id.values())
    _review(questions, notices)
    notices.log()
    return questions


def _rows(path: PathLike, notices: Notices) -> Iterator[Row]:
    """The format is known from the content, since names such as data.txt say little."""
    content, needs = read_bytes(path), "a table needs context, question and answer"
    if tables.is_parquet(content):
        return parquet_rows(content, path)
    if tables.is_workbook(content):
        if table := spreadsheets.from_workbook(content, notices, _is_header):
            return _filled(table, notices)
        raise InputError(f"{path} has no sheet with a row of column names; {needs}")
    text = to_text(content, path, notices.sentences.append)
    if is_json(text):
        return json_rows(text, path)
    if table := spreadsheets.from_text(text, path, _is_header):
        return _filled(table, notices)
    if not text.strip():
        raise InputError(f"{path} is empty")
    raise InputError(
        f"{path} is neither JSON nor a table with a row of column names; "
        f"it starts {text.lstrip()[:40]!r}, and {needs}"
    )


def _is_header(names: list[str]) -> bool:
    return "question" in names and ("context" in names or "text" in names)


def _filled(table: spreadsheets.Table, notices: Notices) -> Iterator[Row]:
    """A table's questions. An empty context or title repeats the one above, as merged cells do.

    If titles are repeated from row to row, though, a new passage without one has none.
    """
    rows = [(line, text_named(row)) for line, row in table.rows()]
    titles = [row.get("title") for _, row in rows]
    merged = not any(above and above == below for above, below in pairwise(titles))
    context = title = ""
    for line, row in rows:
        title = row.get("title") or (title if merged or row["context"] in ("", context) else "")
        context = row["context"] or context
        if not row["question"] and not row.get("answers"):  # a heading, a total or a remark
            notices.note("rows with no question, skipped", line)
            continue
        if not row["context"]:
            notices.note("rows with no context, which get the one above", line)
        yield f"{table.source}, {line}", row | {"context": context, "title": title}


def _parse(row: Fields, passages: dict[str, str]) -> tuple[Question, list[Given]]:
    """A question, and apart from it the answers that have yet to be found in its passage."""
    for name in ("context", "question"):
        if name not in row:
            raise InputError(f'there is no "{name}"; each question needs one')
    context = text_of(row["context"], "the context")
    if context not in passages:
        check_passage(context)
    context = passages.setdefault(context, context)  # questions on one passage share one string
    match unprinted(row["question"]):
        case [str(question)]:
            pass
        case [str(), *_]:
            raise InputError("the question is a list of several; give each a row of its own")
        case _:
            question = text_of(row["question"], "the question")
    check_question(question)
    key, title = text_of(row.get("id"), "the id").strip(), text_of(row.get("title"), "the title")
    return Question(key, context, question, (), title), given_answers(row, context)


def _note(notices: Notices, key: str, fault: str) -> None:
    notices.note(f"questions with {fault}", key)


def _keep(new: Question, by_id: dict[str, Question], notices: Notices) -> None:
    """Predictions are kept by id, so no two questions may share one."""
    old = by_id.get(new.id)
    if old and (old.context, old.question) == (new.context, new.question):
        notices.note("duplicate ids on the same question, whose answers were merged", new.id)
        new = replace(old, answers=tuple(dict.fromkeys(old.answers + new.answers)))
    elif old:
        while new.id in by_id:
            new = replace(new, id=f"{new.id}#{len(by_id) + 1}")
        notices.note("duplicate ids on different questions, renamed id#position", new.id)
    by_id[new.id] = new


def _review(questions: list[Question], notices: Notices) -> None:
    """Give notice of the answers that a reader, which points at whole tokens, can never give."""
    for q in questions:
        for a in q.answers:
            if a.start is not None and cuts_a_token(q.context, a.start, a.start + len(a.text)):
                notices.cases[INSIDE_A_TOKEN].append(q.id)
    labelled = [q for q in questions if q.answers]
    lost = [q for q in labelled if all(answer.start is None for answer in q.answers)]
    if 2 * len(lost) > len(labelled):
        notices.sentences.insert(
            0,
            f"{notices.path}: most answers are not in their passages ({len(lost):,} of "
            f"{len(labelled):,} questions), so a score will mean nothing. For example, question "
            f"{lost[0].id} has the answer {lost[0].answers[0].text[:80]!r}, and its passage begins "
            f"{lost[0].context[:40]!r}. Each answer must be copied from its passage",
        )
