"""A system's answers by question id, read from JSON or from a table."""

import re
from collections.abc import Iterator

from minirc.errors import InputError
from minirc.files import tables
from minirc.files.reading import json_values, read_bytes, to_text
from minirc.files.writing import PathLike
from minirc.squad.formats import spreadsheets
from minirc.squad.formats.answers import listed
from minirc.squad.formats.cells import unprinted
from minirc.squad.formats.notices import Notices
from minirc.squad.formats.rows import Fields, column_rows, fields, is_json, parquet_rows, text_of

_MEND = 'predictions look like {"question id": "answer", ...}, or a table of id and prediction'
_ANSWER_COLUMNS = ("prediction", "answers", "text")  # of several, the first is the system's

_Pair = tuple[str, str]  # an id and its answer


def read_predictions(path: PathLike) -> dict[str, str]:
    """Answers by question id, from `{"id": "answer", ...}` or from rows of ids and answers."""
    notices, predictions = Notices(path), dict[str, str]()
    for key, answer in _pairs(path, notices):
        if predictions.get(key, answer) != answer:
            notices.note("ids with several predictions, of which the last counts", key)
        predictions[key] = answer
    notices.log()
    return predictions


def _pairs(path: PathLike, notices: Notices) -> list[_Pair]:
    content = read_bytes(path)
    if tables.is_parquet(content):
        return [_pair(row, path) for _, row in parquet_rows(content, path)]
    if tables.is_workbook(content):
        table = spreadsheets.from_workbook(
            content, notices, lambda names: _is_header(names) and not _is_gold(names)
        )
    else:
        text = to_text(content, path, notices.sentences.append)
        if not text.strip():
            raise InputError(f"{path} is empty; {_MEND}")
        if is_json(text):
            return list(_json_pairs(text, path))
        table = spreadsheets.from_text(text, path, _is_header)
        table = table or spreadsheets.without_header(text, path, ["id", "prediction"])
    rows = (row for _, row in table.rows() if row["id"]) if table else ()
    pairs = [_pair(row, path, printed=True) for row in rows]
    if not pairs:
        raise InputError(f"{path} holds no predictions; {_MEND}")
    if all(re.fullmatch(r"(-?\d+\.\d+)?", answer) for _, answer in pairs):  # pandas' 1932.0
        return [(key, answer.removesuffix(".0")) for key, answer in pairs]
    return pairs


def _is_header(names: list[str]) -> bool:
    return "id" in names and any(name in names for name in _ANSWER_COLUMNS)


def _is_gold(names: list[str]) -> bool:
    """Gold answers must not pass for predictions, or a file would score 100 against itself."""
    return "prediction" not in names and ("context" in names or {"text", "question"} <= set(names))


def _json_pairs(text: str, path: PathLike) -> Iterator[_Pair]:
    values = [value for _, value in json_values(text, path)]
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    for value in values:
        if not isinstance(value, dict):
            raise InputError(f"{path} holds no predictions; {_MEND}")
        row = fields(value, str(path))
        if _is_header(list(row)) and isinstance(row["id"], list | dict):
            yield from (_pair(each, path) for _, each in column_rows(row, "id", str(path)))
        elif _is_header(list(row)) or len(values) > 1 or isinstance(value.get("data"), list):
            yield _pair(row, path)
        else:
            for key, answer in value.items():
                yield key.strip(), _text(answer, key, path)


def _pair(row: Fields, path: PathLike, printed: bool = False) -> _Pair:
    if _is_gold(list(row)) or not _is_header(list(row)):
        raise InputError(f"{path} holds no predictions, but perhaps questions; {_MEND}")
    key = text_of(row["id"], f"{path}: an id").strip()
    answer = next(row[name] for name in _ANSWER_COLUMNS if name in row)
    match unprinted(answer) if printed else answer:
        case [str() | dict(), *_] | dict() as nested:
            try:
                [(answer, _)] = list(listed(nested)) or [("", None)]
            except ValueError:
                raise InputError(f"{path}: the prediction for {key!r} is not one text") from None
    return key, _text(answer, key, path)


def _text(answer: object, key: str, path: PathLike) -> str:
    text = text_of(answer, f"{path}: the prediction for {key!r}")
    return text.removesuffix(".0") if isinstance(answer, float) else text
