"""A question on a passage, and its gold answers. formats/ reads them from files."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from minirc.errors import InputError
from minirc.files.writing import PathLike
from minirc.squad.tokens import Tokens

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class GoldAnswer:
    """A right answer, at `context[start:]`. `start` is None if the passage lacks the text."""

    text: str
    start: int | None


@dataclass(frozen=True)
class Question:
    """A question on a passage, with every answer that counts as right, if any is known."""

    id: str
    context: str
    question: str
    answers: tuple[GoldAnswer, ...] = ()
    title: str = ""

    def spans(self, passage: Tokens) -> list[tuple[int, int]]:
        """The first and last token of each answer that the passage has."""
        places = [(a.start, a.start + len(a.text)) for a in self.answers if a.start is not None]
        return [span for place in places if (span := passage.covering(*place))]


def answered(questions: Sequence[Question], source: PathLike) -> list[Question]:
    """The questions that have a gold answer, for training and scoring. `source` names the file."""
    kept = [question for question in questions if question.answers]
    if not kept:
        raise InputError(
            f"no question in {source} has an answer; training and scoring need gold answers, "
            'in a column or a field named "answer" or "answers"'
        )
    if len(kept) < len(questions):
        logger.warning(
            f"{source}: left out {len(questions) - len(kept):,} of {len(questions):,} questions "
            "as unanswerable or unlabelled; a score on the rest is not the SQuAD 2.0 metric"
        )
    return kept
