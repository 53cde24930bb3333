"""Sorting predictions by how their words differ from a gold answer's. Why, no text can show."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from minirc.squad.metrics import f1_score, scored_words
from minirc.squad.questions import Question
from minirc.squad.tokens import tokenize

KINDS = {
    "exact": "matches a gold answer",
    "runs on": "holds a whole gold answer, and more",
    "stops short": "is only a part of a gold answer",
    "overlaps": "shares words with a gold answer, and neither holds the other",
    "elsewhere": "shares no word with any gold answer",
    "no answer": "is missing or blank",
}
QUESTION_WORDS = ("what", "which", "who", "when", "where", "why", "how many", "how", "other")
ANSWER_LENGTHS = ("1", "2", "3", "4", "5", "6-10", "11+")


@dataclass(frozen=True)
class Outcome:
    """How one question went. `gold` is the gold answer that the prediction came closest to."""

    question: Question
    prediction: str | None
    gold: str
    kind: str
    f1: float


def judge(question: Question, predictions: Mapping[str, str]) -> Outcome:
    """Compare with the gold answer that gives the best F1. The question must have one."""
    prediction = predictions.get(question.id)
    if prediction is None:
        return Outcome(question, None, question.answers[0].text, "no answer", 0.0)
    outcomes = [
        Outcome(question, prediction, answer.text, *_compare(prediction, answer.text))
        for answer in question.answers
    ]
    return min(outcomes, key=lambda one: (one.kind != "exact", -one.f1, _rank(one.kind)))


def _compare(prediction: str, gold: str) -> tuple[str, float]:
    predicted, wanted = scored_words(prediction), scored_words(gold)
    f1 = f1_score(predicted, wanted)
    if predicted == wanted:
        return "exact", f1
    if not prediction.strip():
        return "no answer", f1
    # To the score, "Denver's" and "Denver" have nothing in common. Their tokens do.
    kinds = _relation(predicted, wanted), _relation(_pieces(prediction), _pieces(gold))
    return min(kinds, key=_rank), f1


def _relation(predicted: list[str], wanted: list[str]) -> str:
    if set(predicted).isdisjoint(wanted):
        return "elsewhere"
    if _is_inside(wanted, predicted):
        return "runs on"
    return "stops short" if _is_inside(predicted, wanted) else "overlaps"


def _is_inside(part: list[str], whole: list[str]) -> bool:
    return len(part) < len(whole) and f" {' '.join(part)} " in f" {' '.join(whole)} "


def _pieces(text: str) -> list[str]:
    words = scored_words(" ".join(tokenize(text).words))
    return [word for word in words if word[0].isalnum()]


def _rank(kind: str) -> int:
    return list(KINDS).index(kind)


def question_word(question: Question) -> str:
    """The first English question word, wherever it stands: "In which year" is "which"."""
    pattern = r"\b(what|which|who|whom|whose|when|where|why|how(?: many| much)?)\b"
    match = re.search(pattern, " ".join(question.question.lower().split()))
    word = match[1] if match else "other"
    return {"whom": "who", "whose": "who", "how much": "how many"}.get(word, word)


def answer_length(question: Question) -> str:
    """The group of the first gold answer's length in tokens, the same for every system."""
    length = max(1, len(tokenize(question.answers[0].text)))
    return str(length) if length <= 5 else "6-10" if length <= 10 else "11+"
