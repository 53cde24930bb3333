"""From a score for each start and each end to an answer."""

from dataclasses import dataclass
from html import escape

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from minirc.autograd import Array
from minirc.pages.markup import direction
from minirc.squad.tokens import Tokens, whole_characters

MAX_ANSWER = 20  # tokens
SHOWN_AROUND = 2000  # characters on each side of an answer, in a notebook


@dataclass(frozen=True)
class Answer:
    """A reader's answer. `text` is `context[start:end]`, and `probability` is p_start × p_end."""

    text: str
    start: int
    end: int
    probability: float

    _context = ""  # not a field: it serves the notebook, and is neither compared nor printed

    def _repr_html_(self) -> str:
        """What a notebook shows: the passage with the answer marked."""
        left, right = max(0, self.start - SHOWN_AROUND), self.end + SHOWN_AROUND
        before = "… " * (0 < left < len(self._context)) + self._context[left : self.start]
        after = self._context[self.end : right] + " …" * (right < len(self._context))
        return (
            f'<p dir="{direction(before + self.text + after)}" style="white-space: pre-wrap">'
            f"{as_html(before)}<mark>{as_html(self.text)}</mark>{as_html(after)}</p>"
            f"<p><small>probability {self.probability:.3f}</small></p>"
        )


def as_html(text: str) -> str:
    """A user's text as HTML. Each $ stands alone, or a notebook would typeset what two enclose."""
    legible = text.encode("utf-8", "replace").decode()  # half a surrogate pair becomes "?"
    return escape(legible).replace("$", "<span>$</span>")


@dataclass(frozen=True)
class Reading:
    """What a reader made of one passage: start and end logits, (2, N), for its N tokens."""

    context: str
    tokens: Tokens
    logits: Array
    max_answer: int = MAX_ANSWER

    @property
    def log_probabilities(self) -> Array:
        shifted = self.logits.astype(np.float64) - self.logits.max(axis=1, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))

    @property
    def probabilities(self) -> Array:
        """p_start and p_end, (2, N)."""
        return np.exp(self.log_probabilities)

    def answer(self, greedy: bool = False) -> Answer:
        p_start, p_end = self.probabilities
        return self.cut_out(choose_span(p_start, p_end, self.max_answer, greedy), p_start, p_end)

    def cut_out(self, span: tuple[int, int], p_start: Array, p_end: Array) -> Answer:
        """The answer that runs from the token `span[0]` to the token `span[1]`."""
        first, last = span
        start, end = int(self.tokens.starts[first]), int(self.tokens.ends[last])
        start, end = whole_characters(self.context, start, end)
        answer = Answer(self.context[start:end], start, end, float(p_start[first] * p_end[last]))
        object.__setattr__(answer, "_context", self.context)
        return answer


def choose_span(
    p_start: Array, p_end: Array, max_answer: int = MAX_ANSWER, greedy: bool = False
) -> tuple[int, int]:
    """The span with the largest p_start × p_end, of those with start <= end < start + max_answer.

    The greedy rule, which is the paper's, settles the start first and then looks for its end.
    """
    ends = _ends(p_end, max_answer)
    start = int((p_start if greedy else p_start * ends.max(axis=0)).argmax())
    return start, start + int(ends[:, start].argmax())


def rank_spans(p_start: Array, p_end: Array, max_answer: int, count: int) -> list[tuple[int, int]]:
    """The `count` likeliest of those spans, best first."""
    ends = _ends(p_end, max_answer)
    starts = np.argsort(-p_start * ends.max(axis=0), kind="stable")[:count]  # no other can compete
    spans = [(i, j) for i in starts.tolist() for j in range(i, min(i + max_answer, len(p_end)))]
    return sorted(spans, key=lambda span: -p_start[span[0]] * p_end[span[1]])[:count]


def _ends(p_end: Array, max_answer: int) -> Array:
    """(max_answer, N): under each start, p_end of the tokens at which its span may end."""
    return sliding_window_view(np.concatenate([p_end, np.zeros(max_answer - 1)]), len(p_end))
