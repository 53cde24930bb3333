"""Write the text on which the packaged language model is trained, from SQuAD's training file.

Copying drills come first, then the Wikipedia passages, so that the held-out end is all prose.
"""

import argparse
import string
import unicodedata

import numpy as np

from minirc import InputError
from minirc.files.writing import write_text
from minirc.squad import read_questions

ALPHABET = [c for c in string.printable if c.isprintable()]
PLAIN = str.maketrans("‘’“”–—−\n", "''\"\"--- ")
DRILLS = 0.12  # their length, as a share of the prose's


def in_ascii(passage: str) -> str | None:
    """Without accents and typographer's marks. None if other characters remain."""
    letters = unicodedata.normalize("NFKD", passage.translate(PLAIN))
    text = " ".join("".join(c for c in letters if not unicodedata.combining(c)).split())
    return text if text.isascii() and text.isprintable() else None


def drill(rng: np.random.Generator) -> str:
    """A line of random characters that repeats itself. It rewards an induction head."""
    period = int(rng.integers(4, 20) if rng.random() < 0.7 else rng.integers(20, 56))
    return "".join(np.resize(rng.choice(ALPHABET, period), 2 * period + rng.integers(10, 60)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.language_text", description=__doc__)
    parser.add_argument("questions", metavar="FILE", help="SQuAD's training set")
    parser.add_argument("out", metavar="OUT")
    args = parser.parse_args()
    passages = dict.fromkeys(question.context for question in read_questions(args.questions))
    prose = "".join(f"{text}\n" for text in map(in_ascii, passages) if text)
    rng, drills, length = np.random.default_rng(0), [], 0
    while length < DRILLS * len(prose):
        drills.append(drill(rng) + "\n")
        length += len(drills[-1])
    write_text(args.out, "".join(drills) + prose)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        raise SystemExit(f"language_text: {error}") from None
