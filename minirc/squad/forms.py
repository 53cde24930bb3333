"""What a word's spelling and frequency tell, whatever its vector is."""

import math
import zlib

from minirc.squad.vocabulary import SENTENCE_ENDS, UNKNOWN, Vocabulary, fold

COMMON = 4000  # a word that is not among so many commonest is as rare as can be
OWN_FORM = 1000  # so many have a form to themselves
FORMS = 2048


def traits(word: str, common: Vocabulary) -> tuple[float, float, float, float]:
    """Its rarity from 0 to 1; whether it starts with a capital, or a digit, or ends a sentence."""
    rank = common.word_id(word)
    rarity = 1.0 if rank == UNKNOWN else math.log(rank - 1) / math.log(COMMON)
    return rarity * bool(word), word[:1].isupper(), word[:1].isdigit(), word in SENTENCE_ENDS


def form(word: str, common: Vocabulary) -> int:
    """A number below FORMS: a common word's own, or one for all words with this look and ending.

    The ending tells much of the grammar: "-ed" a verb, "-ly" an adverb, four digits a year.
    """
    if UNKNOWN < (rank := common.word_id(word)) < OWN_FORM:
        return rank
    if word[:1].isdigit():
        look = "".join("0" if c.isdigit() else c for c in word[:8])
    else:
        look = "A" * word[:1].isupper() + fold(word)[-2 if word[:1].isupper() else -3 :]
    return OWN_FORM + zlib.crc32(look.encode(errors="replace")) % (FORMS - OWN_FORM)
