"""Every format of question file comes down to flat rows. These are JSON's and Parquet's."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, cast

from minirc.errors import InputError
from minirc.files import tables
from minirc.files.reading import json_values
from minirc.files.writing import PathLike

Fields = dict[str, Any]
Row = tuple[str, Fields]  # where it stands in the file, for messages, and what it holds

COLUMNS = frozenset(
    {"id", "title", "context", "question", "answers", "answer_start", "text", "prediction"}
)
_NESTED = frozenset({"paragraphs", "qas", "detectedanswers", "isimpossible"})
_SYNONYMS = {
    "contexts": "context",
    "passage": "context",
    "paragraph": "context",
    "questions": "question",
    "answer": "answers",
    "answertext": "answers",
    "answerstext": "answers",
    "answerstart": "answer_start",
    "answersanswerstart": "answer_start",
    "questionid": "id",
    "qid": "id",
    "predictions": "prediction",
    "predictiontext": "prediction",
    "predictionstring": "prediction",
    "predicted": "prediction",
    "predictedanswer": "prediction",
}


@lru_cache(maxsize=256)
def field_name(label: str) -> str:
    """One name for all the spellings of a key or a column: `Answer Start` is `answer_start`."""
    name = re.sub(r"[\s_.:\-]", "", label.lower())
    return _SYNONYMS.get(name, name)


def text_named(row: Fields) -> Fields:
    """A column named `text` is Label Studio's passage, or beside a passage, Haystack's answer."""
    if "text" not in row:
        return row
    return {"answers" if "context" in row else "context": row["text"]} | {
        name: value for name, value in row.items() if name != "text"
    }


def is_json(text: str) -> bool:
    """`[Draft] Quiz 1` is not, but a spreadsheet's title."""
    return bool(re.match(r'\s*(\{|\[\s*([\[\]{"]|$))', text))


def json_rows(text: str, path: PathLike) -> Iterator[Row]:
    """The rows of SQuAD's nested JSON, of a list of flat rows, of JSON Lines, or of columns."""
    for line, value in json_values(text, path):
        where = f"{path}, line {line}"
        top = fields({"data": value} if isinstance(value, list) else value, where)
        if "data" in top:
            for number, entry in enumerate(_list(top, "data", str(path)), 1):
                where = f"{path}, entry {number}"
                if isinstance(entry, list) and isinstance(
                    top.get("columns"), list
                ):  # pandas' split
                    entry = dict(zip(map(str, top["columns"]), entry, strict=False))
                yield from _entry_rows(fields(entry, where), where)
        elif isinstance(text_named(top).get("context"), list | dict):
            yield from column_rows(text_named(top), "context", str(path))
        elif "header" not in top and {type(entry) for entry in top.values()} == {dict}:  # by index
            for key, entry in cast(Fields, value).items():
                yield f"{path}, entry {key}", fields(entry, where)
        else:
            yield from _entry_rows(top, where)


def column_rows(columns: Fields, leading: str, where: str) -> Iterator[Row]:
    """Turn columns into rows. A column is a list, or from pandas an object keyed by row number."""
    cells = {
        name: dict(enumerate(column, 1)) if isinstance(column, list) else column
        for name, column in columns.items()
        if name in COLUMNS | _NESTED
    }
    for name, column in cells.items():
        if name == "title" and isinstance(column, str):
            cells[name] = dict.fromkeys(cells[leading], column)
        elif not isinstance(column, dict) or column.keys() != cells[leading].keys():
            raise InputError(
                f'{where}: "{leading}" is a column of {len(cells[leading]):,} rows, and "{name}" '
                "does not match it; give every column one entry a row"
            )
    for key in cells[leading]:
        yield f"{where}, entry {key}", {name: column[key] for name, column in cells.items()}


def parquet_rows(content: bytes, path: PathLike) -> Iterator[Row]:
    rows = tables.parquet_rows(content, path, lambda name: field_name(name) in COLUMNS | _NESTED)
    for number, row in enumerate(rows, 1):
        where = f"{path}, row {number}"
        yield from _entry_rows(fields(row, where), where)


def _entry_rows(entry: Fields, where: str) -> Iterator[Row]:
    """An article has paragraphs and a paragraph has questions. Anything else is itself a row."""
    if "paragraphs" in entry:
        for number, paragraph in enumerate(_list(entry, "paragraphs", where), 1):
            inside = f"{where}, paragraph {number}"
            paragraph = {"title": entry.get("title")} | fields(paragraph, inside)
            yield from _paragraph_rows(paragraph, inside)
    elif "qas" in entry:
        yield from _paragraph_rows(entry, where)
    elif entry.keys() != {"header"}:  # MRQA's first line
        yield where, entry


def _paragraph_rows(paragraph: Fields, where: str) -> Iterator[Row]:
    for number, question in enumerate(_list(paragraph, "qas", where), 1):
        inside = f"{where}, question {number}"
        yield inside, paragraph | fields(question, inside)


def fields(value: object, where: str) -> Fields:
    """A JSON object, with its keys spelled as `field_name` spells them."""
    if not isinstance(value, dict):
        raise InputError(f"{where}: expected an object {{...}}, but found {kind_of(value)}")
    return {field_name(key): item for key, item in value.items()}


def _list(parent: Fields, key: str, where: str) -> list[object]:
    value = parent.get(key)
    if not isinstance(value, list):
        raise InputError(f'{where}: "{key}" should be a list [...], but is {kind_of(value)}')
    return value


def text_of(value: object, what: str) -> str:
    """A field as text. An id or an answer such as 1990 is often saved as a number."""
    if isinstance(value, str):
        return value
    if value is None or value != value:  # pandas writes an empty cell as null or NaN
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value)
    raise InputError(f"{what} should be text, but is {kind_of(value)}")


def kind_of(value: object) -> str:
    kinds = {dict: "an object", list: "a list", str: "text", bool: "true or false"}
    return "missing" if value is None else kinds.get(type(value), "a number")
