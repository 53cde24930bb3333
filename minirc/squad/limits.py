"""How large a file or a text may be. Every limit is far above what real data needs."""

from minirc.errors import InputError
from minirc.squad.tokens import tokenize

MAX_VECTOR_BYTES = 10_000_000_000  # after unzipping; GloVe's largest file is under 6 GB
MAX_VECTOR_LINE = 1_000_000  # characters, as are the three below
MAX_PASSAGE = 2_000_000
MAX_QUESTION = 5_000
MAX_WORD = 10_000


def check_passage(text: str) -> None:
    """Refuse a passage that is blank, too long, or holds a word that is too long."""
    _check(text, "passage", MAX_PASSAGE)
    if len(text) <= MAX_WORD:
        return
    # Chinese has long runs without a space, so only the tokeniser can tell whether one is a word.
    long_runs = " ".join(run for run in text.split() if len(run) > MAX_WORD)
    word = max(tokenize(long_runs).words, key=len, default="")
    if len(word) > MAX_WORD:
        raise InputError(
            f"the passage has a word of {len(word):,} characters, starting {word[:20]!r}, "
            f"and the limit is {MAX_WORD:,}; remove it or split it"
        )


def check_question(text: str) -> None:
    """Refuse a question that is blank or too long."""
    _check(text, "question", MAX_QUESTION)


def _check(text: str, kind: str, limit: int) -> None:
    length = len(text.strip())  # SQuAD has a short question after 25,000 spaces
    if length > limit:
        raise InputError(
            f"the {kind} has {length:,} characters and the limit is {limit:,}; shorten it"
        )
    if not text.replace("\ufeff", "").replace("\u200b", "").strip():  # both are invisible
        raise InputError(f"the {kind} is blank; give it at least one word")
