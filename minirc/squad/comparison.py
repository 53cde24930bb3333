"""Scoring several systems on the same questions, and telling a difference from chance.

A score would come out otherwise on other questions. The bootstrap shows by how much: draw a new set
of the same size from the one at hand, with replacement, score it, and repeat. Questions about one
passage tend to go well or badly together, so we draw whole passages.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from minirc.squad.metrics import evaluate
from minirc.squad.mistakes import QUESTION_WORDS, question_word
from minirc.squad.questions import Question

Predictions = Mapping[str, str]

METRICS = {"f1": "F1", "exact_match": "exact match"}
DRAWS = 2000
FEWEST = 10  # passages; the draws from fewer vary too little, and would promise too much


@dataclass(frozen=True)
class Estimate:
    """A mean over questions, and its 95% interval if they are about enough passages."""

    value: float
    interval: tuple[float, float] | None
    evidence: int  # the passages whose sum is not 0; for a difference, those on which two differ

    @property
    def beyond_chance(self) -> bool | None:
        """Of a difference: does its interval leave out 0? None if too few passages say so."""
        if self.interval and self.interval[0] <= 0 <= self.interval[1]:
            return False
        return True if self.evidence >= FEWEST else None


@dataclass(frozen=True)
class Scores:
    """One system's results. The keys are those of METRICS, and the question words."""

    overall: dict[str, Estimate]
    gains: dict[str, Estimate]  # over the first system, which has none itself
    f1_by_kind: dict[str, Estimate]


@dataclass(frozen=True)
class Comparison:
    questions: int
    passages: int
    kinds: dict[str, int]  # how many questions have each question word
    systems: list[Scores]


def estimate(values: NDArray[np.float64], passages: NDArray[np.intp]) -> Estimate:
    """The mean of a value for each question. `passages` numbers the passage of each."""
    _, passages = np.unique(passages, return_inverse=True)
    sums, counts = np.bincount(passages, values), np.bincount(passages)  # for each passage
    interval = None
    if len(sums) >= FEWEST:
        rng = np.random.default_rng(0)  # the same files give the same intervals
        draws = (rng.integers(len(sums), size=(100, len(sums))) for _ in range(DRAWS // 100))
        means = [sums[drawn].sum(axis=1) / counts[drawn].sum(axis=1) for drawn in draws]
        low, high = np.percentile(means, [2.5, 97.5])
        interval = float(low), float(high)
    return Estimate(float(values.mean()), interval, int((abs(sums) > 1e-9).sum()))


def compare(
    questions: Sequence[Question], systems: Sequence[Predictions | list[Predictions]]
) -> Comparison:
    """Score each system's predictions, and set it against the first. Every question needs answers.

    A system may be a list of predictions, one for each seed, and then gets their mean.

    The bootstrap of a gain is paired: it draws from each question's difference, so that a question
    which is hard for both systems adds nothing to the interval.
    """
    numbers: dict[str, int] = {}
    passages = np.array([numbers.setdefault(q.context, len(numbers)) for q in questions])
    words = np.array([question_word(question) for question in questions])
    kinds = {word: words == word for word in QUESTION_WORDS if word in words}

    def marks(system: Predictions | list[Predictions]) -> dict[str, NDArray[np.float64]]:
        seeds = system if isinstance(system, list) else [system]
        each = [[evaluate([question], own) for question in questions] for own in seeds]
        return {m: np.mean([[one[m] for one in own] for own in each], axis=0) for m in METRICS}

    def scores(own: dict[str, NDArray[np.float64]]) -> Scores:
        return Scores(
            {metric: estimate(own[metric], passages) for metric in METRICS},
            {m: estimate(own[m] - first[m], passages) for m in METRICS if own is not first},
            {word: estimate(own["f1"][kept], passages[kept]) for word, kept in kinds.items()},
        )

    first, *others = map(marks, systems)
    sizes = {word: int(kept.sum()) for word, kept in kinds.items()}
    return Comparison(len(questions), len(numbers), sizes, [*map(scores, [first, *others])])
