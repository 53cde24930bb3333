"""Short passages first: most of a passage teaches little, and costs as much as the rest.

We keep the answer's sentence, and then the sentences that are most like the question, since those
are the ones that a reader might take for it.
"""

import numpy as np

from minirc.squad.examples import Example
from minirc.squad.vocabulary import SENTENCE_ENDS, stem


def cropped(example: Example, length: int) -> Example:
    """The example with the `length` most useful words of its passage, in their order."""
    words, (first, last) = example.passage, example.span
    if len(words) <= length or last - first >= length:
        return example
    asked = {stem(word) for word in example.question if len(word) > 3}  # short ones say little
    sentence = np.cumsum([0] + [word in SENTENCE_ENDS for word in words[:-1]])
    shared = {(sentence[i], root) for i, root in enumerate(map(stem, words)) if root in asked}
    worth = np.bincount([number for number, _ in shared], minlength=sentence[-1] + 1)
    worth[sentence[first] : sentence[last] + 1] = len(asked) + 1

    places = np.arange(len(words))
    distance = np.maximum(0, np.maximum(first - places, places - last))  # breaks the ties
    kept = np.sort(np.lexsort((distance, -worth[sentence]))[:length]).tolist()
    start = kept.index(first)
    return Example(tuple(words[i] for i in kept), example.question, (start, start + last - first))
