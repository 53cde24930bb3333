"""What a question file looks like: the measurements behind a reader's length limits."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from minirc.squad.questions import Question
from minirc.squad.tokens import tokenize

ALPHABET_SIZE = 50  # how many characters the paper's char-CNN tells apart


@dataclass
class Distribution:
    """How often each value of one measure occurs, and the paper's limit on it."""

    name: str
    unit: str
    limit: int
    counts: Counter[int] = field(default_factory=Counter)

    def summary(self) -> dict[str, float]:
        """The usual figures, and the percentage that the limit keeps. There must be a value."""
        values = np.repeat(list(self.counts), list(self.counts.values()))
        median, p99 = np.percentile(values, [50, 99], method="inverted_cdf")
        return {
            "count": len(values),
            "mean": float(values.mean()),
            "median": int(median),
            "p99": int(p99),
            "max": max(self.counts),
            "limit": self.limit,
            "kept": 100 * float((values <= self.limit).mean()),
        }


@dataclass(frozen=True)
class Statistics:
    """The distributions that have a value, and every character, the commonest first."""

    distributions: list[Distribution]
    characters: list[tuple[str, int]]

    def alphabet_share(self) -> float:
        """The percentage of all characters that the commonest `ALPHABET_SIZE` make up."""
        counts = [count for _, count in self.characters]
        return 100 * sum(counts[:ALPHABET_SIZE]) / sum(counts)


def measure(questions: Sequence[Question]) -> Statistics:
    """Count each passage once, and each question's first answer that is in its passage."""
    contexts = Distribution("context length", "tokens", 400)
    queries = Distribution("question length", "tokens", 30)
    answers = Distribution("answer length", "tokens", 20)
    lengths = Distribution("word length", "characters", 15)
    starts = Distribution("answer start", "tokens", 400)  # the passage's first token is 1
    ends = Distribution("answer end", "tokens", 400)

    by_passage: dict[str, list[Question]] = {}
    for question in questions:
        by_passage.setdefault(question.context, []).append(question)

    words: Counter[str] = Counter()
    for context, its_questions in by_passage.items():
        tokens = tokenize(context)
        contexts.counts[len(tokens)] += 1
        words.update(tokens.words)
        for question in its_questions:
            query = tokenize(question.question)
            queries.counts[len(query)] += 1
            words.update(query.words)
            for first, last in question.spans(tokens)[:1]:
                answers.counts[last - first + 1] += 1
                starts.counts[first + 1] += 1
                ends.counts[last + 1] += 1

    characters: Counter[str] = Counter()
    for word, count in words.items():
        lengths.counts[len(word)] += count
        for character in word:
            characters[character] += count

    distributions = [contexts, queries, answers, lengths, starts, ends]
    return Statistics([each for each in distributions if each.counts], characters.most_common())
