"""Questions as a model learns from them: words, and the first and last word of the answer."""

import hashlib
import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from minirc.errors import InputError
from minirc.files.reading import counted
from minirc.squad.questions import Question
from minirc.squad.tokens import tokenize
from minirc.squad.vocabulary import fold

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Example:
    passage: tuple[str, ...]
    question: tuple[str, ...]
    span: tuple[int, int] = (0, 0)  # the answer's first and last word; unused at prediction


def training_examples(
    questions: Sequence[Question], max_context: int = 400, max_question: int = 30
) -> list[Example]:
    """Cut texts at the limits, and skip, with a notice, what then has no answer to point at."""
    tokens = cache(tokenize)
    passage = cache(lambda context: tuple(tokens(context).words[:max_context]))
    examples, skipped = [], defaultdict(list)
    for question in questions:
        spans = question.spans(tokens(question.context))
        if within := [span for span in spans if span[1] < max_context]:
            words = tuple(tokenize(question.question).words[:max_question])
            examples.append(Example(passage(question.context), words, within[0]))
        else:
            reason = f"past token {max_context}" if spans else "not in the passage"
            skipped[reason].append(question.id)
    for reason, ids in skipped.items():
        logger.warning("not trained on, as the answer is %s: %s", reason, counted(ids))
    if not examples:
        raise InputError(
            f"nothing to train on: no answer lies in the first {max_context} tokens of its passage"
        )
    return examples


def count_words(examples: Sequence[Example]) -> Counter[str]:
    """How often each word occurs. A passage counts once, however many questions it has."""
    texts = [*dict.fromkeys(e.passage for e in examples), *(e.question for e in examples)]
    return Counter(word for text in texts for word in text)


def hold_out(questions: Sequence[Question]) -> tuple[list[Question], list[Question]]:
    """Split off whole articles, with a tenth of the questions or 2,000, whichever is fewer.

    No passage is on both sides: articles that share one count as one article. If that leaves only
    one, the passages stand in for articles. The split depends on the file alone, so runs with
    different seeds are scored alike. One passage cannot be split.
    """
    articles = _articles(questions, by_title=True)
    if len(set(articles)) < 2:
        articles = _articles(questions, by_title=False)
    sizes = Counter(articles)
    shuffled = sorted(sizes, key=lambda a: hashlib.sha256(a.encode(errors="replace")).digest())
    held, count = set(), 0
    for article in shuffled:
        if count < min(2000, len(questions) / 10) and count + sizes[article] <= len(questions) / 2:
            held.add(article)
            count += sizes[article]
    pairs = list(zip(questions, articles, strict=True))
    return [q for q, a in pairs if a not in held], [q for q, a in pairs if a in held]


def _articles(questions: Sequence[Question], by_title: bool) -> list[str]:
    """One name for all the questions that a title or a passage links, however it is spaced."""
    names = [(by_title and question.title) or question.context for question in questions]
    linked_to: dict[str, str] = {}
    name_of_passage: dict[str, str] = {}

    def least(name: str) -> str:
        while name in linked_to:
            name = linked_to[name]
        return name

    for name, context in dict.fromkeys(zip(names, (q.context for q in questions), strict=True)):
        other = name_of_passage.setdefault(fold("".join(context.split())), name)
        first, second = sorted([least(name), least(other)])
        if first != second:
            linked_to[second] = first
    return [unicodedata.normalize("NFC", least(name)) for name in names]
