"""From a score for each start and each end to an answer."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from minirc.autograd import Array, log_softmax
from minirc.squad.tokens import Tokens

MAX_ANSWER = 20  # tokens


@dataclass(frozen=True)
class Answer:
    """`text` is `context[start:end]`, and `probability` is p_start × p_end."""

    text: str
    start: int
    end: int
    probability: float


@dataclass(frozen=True)
class Reading:
    """What a reader made of one passage: start and end logits, (2, N), for its N tokens."""

    context: str
    tokens: Tokens
    logits: Array
    max_answer: int = MAX_ANSWER

    @property
    def probabilities(self) -> Array:
        """p_start and p_end, (2, N)."""
        return np.exp(log_softmax(self.logits.astype(np.float64)).data)

    def answer(self, greedy: bool = False) -> Answer:
        p_start, p_end = self.probabilities
        first, last = choose_span(p_start, p_end, self.max_answer, greedy)
        start, end = int(self.tokens.starts[first]), int(self.tokens.ends[last])
        return Answer(self.context[start:end], start, end, float(p_start[first] * p_end[last]))


def choose_span(
    p_start: Array, p_end: Array, max_answer: int = MAX_ANSWER, greedy: bool = False
) -> tuple[int, int]:
    """The span with the largest p_start × p_end, of those with start <= end < start + max_answer.

    The greedy rule, which is the paper's, settles the start first and then looks for its end.
    """
    ends = sliding_window_view(np.concatenate([p_end, np.zeros(max_answer - 1)]), max_answer)
    start = int((p_start if greedy else p_start * ends.max(axis=1)).argmax())
    return start, start + int(ends[start].argmax())
