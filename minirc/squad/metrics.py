"""SQuAD 1.1's official scores: exact match, and F1 over words."""

import logging
import re
import string
from collections import Counter
from collections.abc import Mapping, Sequence

from minirc.files.reading import counted
from minirc.squad.questions import Question, answered

logger = logging.getLogger(__name__)

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)  # ASCII only, as is official


def evaluate(questions: Sequence[Question], predictions: Mapping[str, str]) -> dict[str, float]:
    """Mean exact match and F1, in percent. A question with no prediction scores 0."""
    questions = answered(questions, "the questions to score")
    matches, f1 = 0, 0.0
    for question in questions:
        if question.id in predictions:
            predicted = scored_words(predictions[question.id])
            golds = [scored_words(answer.text) for answer in question.answers]
            matches += predicted in golds
            f1 += max(f1_score(predicted, gold) for gold in golds)  # sum() would round otherwise
    return {"exact_match": 100 * matches / len(questions), "f1": 100 * f1 / len(questions)}


def scored_words(text: str) -> list[str]:
    """The words that count: in lower case, without punctuation and without a, an and the."""
    return re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(_NO_PUNCTUATION)).split()


def f1_score(predicted: Sequence[str], gold: Sequence[str]) -> float:
    """The harmonic mean of precision and recall, between two bags of words."""
    shared = (Counter(predicted) & Counter(gold)).total()
    if not shared:
        return 0.0
    precision, recall = shared / len(predicted), shared / len(gold)
    return 2 * precision * recall / (precision + recall)


def report_unmatched(questions: Sequence[Question], predictions: Mapping[str, str]) -> None:
    """Give notice of ids on one side only, the usual sign of two files that do not belong."""
    known = {question.id for question in questions}
    if missing := [q.id for q in questions if q.answers and q.id not in predictions]:
        logger.warning("questions with no prediction, which score 0: %s", counted(missing))
    if unknown := [key for key in predictions if key not in known]:
        logger.warning("predictions for unknown ids, which are ignored: %s", counted(unknown))
