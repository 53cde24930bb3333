"""Every format of question file comes down to flat rows. These are JSON's."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from minirc.errors import InputError
from minirc.files.reading import json_values
from minirc.files.writing import PathLike

Fields = dict[str, Any]
Row = tuple[str, Fields]  # where it stands in the file, for messages, and what it holds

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
}


@lru_cache(maxsize=256)
def field_name(label: str) -> str:
    """One name for all the spellings of a key or a column: `Answer Start` is `answer_start`."""
    name = re.sub(r"[\s_.:\-]", "", label.lower())
    return _SYNONYMS.get(name, name)


def json_rows(text: str, path: PathLike) -> Iterator[Row]:
    """The rows of SQuAD's nested JSON, of a list of flat rows, or of JSON Lines."""
    for line, value in json_values(text, path):
        if isinstance(value, list):
            value = {"data": value}
        top = fields(value, f"{path}, line {line}")
        if "data" not in top:
            yield from _entry_rows(top, f"{path}, line {line}")
            continue
        for number, entry in enumerate(_list(top, "data", str(path)), 1):
            where = f"{path}, entry {number}"
            yield from _entry_rows(fields(entry, where), where)


def _entry_rows(entry: Fields, where: str) -> Iterator[Row]:
    """An article has paragraphs and a paragraph has questions. Anything else is itself a row."""
    if "paragraphs" in entry:
        for number, paragraph in enumerate(_list(entry, "paragraphs", where), 1):
            inside = f"{where}, paragraph {number}"
            paragraph = {"title": entry.get("title")} | fields(paragraph, inside)
            yield from _paragraph_rows(paragraph, inside)
    elif "qas" in entry:
        yield from _paragraph_rows(entry, where)
    else:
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
