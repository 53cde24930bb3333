"""Byte-pair encoding (Sennrich et al., 2016), on bytes as in GPT-2.

The first 256 tokens are the bytes, so any text can be encoded. Each further token *merges* the two
tokens that stand side by side most often. Here a word is a string with chr(id) for each of its
tokens, so that a merge is one `str.replace`.
"""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain

from minirc.errors import InputError

BYTES = sorted(range(256), key=lambda b: b == 32 or not chr(b).isprintable())  # in GPT-2's order
FROM_BYTE = {byte: token for token, byte in enumerate(BYTES)}
# GPT-2's files write each byte as a visible letter: a space is Ġ.
LETTERS = "".join(chr(byte if i < 188 else 256 + i - 188) for i, byte in enumerate(BYTES))
END_OF_TEXT = "<|endoftext|>"  # the special token that stands between GPT-2's texts
WORD = re.compile(
    r"'(?:s|t|re|ve|m|ll|d)| ?[A-Za-z]+| ?[0-9]+| ?[^\sA-Za-z0-9]+|\s+(?!\S)|\s+", re.ASCII
)


def words(text: str) -> list[str]:
    """Runs of letters, of digits and of signs, each with a space before it. No merge joins two."""
    like_ascii = {  # WORD knows only ASCII, so it reads a copy of the text with "a" for "é"
        ord(c): "a" if c.isalpha() else "0" if c.isnumeric() else "\t" if c.isspace() else "!"
        for c in set(text)
        if not c.isascii()
    }
    return [text[word.start() : word.end()] for word in WORD.finditer(text.translate(like_ascii))]


def any_of(special_tokens: Sequence[str]) -> re.Pattern[str]:
    """A pattern that finds these, and takes the longer of two that begin alike."""
    if isinstance(special_tokens, str) or len({*special_tokens} - {""}) < len(special_tokens):
        raise ValueError(f"special_tokens must list different texts, not {special_tokens!r}")
    longest_first = sorted(special_tokens, key=len, reverse=True)
    return re.compile(f"({'|'.join(map(re.escape, longest_first)) or '^(?!)'})")


def as_bytes(word: str) -> str:
    """The word with a token for each of its bytes."""
    return word.encode().decode("latin-1").translate(FROM_BYTE)


def pairs(word: str) -> list[str]:
    return [word[i : i + 2] for i in range(len(word) - 1)]


def learn_merges(texts: Iterable[str], vocabulary: int) -> list[tuple[int, int]]:
    """Merge the most frequent pair until there are `vocabulary` tokens, or no pair is left."""
    counts = Counter(word for text in texts for word in words(text))
    spelled, times = [as_bytes(word) for word in counts], list(counts.values())
    found_in = defaultdict(set)  # for each pair, the words that have held it
    for w, word in enumerate(spelled):
        for pair in pairs(word):
            found_in[pair].add(w)

    def frequency(pair: str) -> int:
        if pair[0] == pair[1]:  # "aaa" has "aa" twice, and `str.count` would find it once
            return sum(pairs(spelled[w]).count(pair) * times[w] for w in found_in[pair])
        return sum(spelled[w].count(pair) * times[w] for w in found_in[pair])

    queue = sorted((-frequency(pair), pair) for pair in found_in)  # the most frequent first
    merges: list[tuple[int, int]] = []
    while queue and 256 + len(merges) < vocabulary:
        once, best = heapq.heappop(queue)
        if (now := frequency(best)) < -once:  # other merges have taken some since it was counted
            if now:
                heapq.heappush(queue, (-now, best))
            continue
        token, new_pairs = chr(256 + len(merges)), set()
        merges.append((ord(best[0]), ord(best[1])))
        for w in [w for w in found_in.pop(best) if best in spelled[w]]:
            spelled[w] = spelled[w].replace(best, token)
            for pair in pairs(spelled[w]):
                if token in pair:
                    found_in[pair].add(w)
                    new_pairs.add(pair)
        for pair in new_pairs:
            heapq.heappush(queue, (-frequency(pair), pair))
    return merges


class BPE:
    """A byte-pair encoding tokenizer.

    The first 256 tokens are the bytes. Token 256 + i joins the two tokens in `merges[i]`, and
    `pieces` has each token's bytes. The `special_tokens`, such as "<|endoftext|>", come last. Each
    is one token wherever it stands in a text.
    """

    def __init__(self, merges: Iterable[Sequence[int]], special_tokens: Sequence[str] = ()) -> None:
        self.merges = [(first, second) for first, second in merges]
        self.merged = {chr(a) + chr(b): chr(256 + i) for i, (a, b) in enumerate(self.merges)}
        self.pieces = [bytes([byte]) for byte in BYTES]
        for first, second in self.merges:
            self.pieces.append(self.pieces[first] + self.pieces[second])
        self.special_tokens = {text: i for i, text in enumerate(special_tokens, len(self.pieces))}
        self.pieces += [text.encode() for text in special_tokens]
        self._special = any_of(special_tokens)

    @classmethod
    def train(
        cls, text: str | Iterable[str], vocabulary: int, special_tokens: Sequence[str] = ()
    ) -> "BPE":
        """Learn merges from `text` until there are `vocabulary` tokens, or no pair is left."""
        special, texts = any_of(special_tokens), [text] if isinstance(text, str) else text
        if vocabulary < (least := 256 + len(special_tokens)):
            needed = " and ".join(["the 256 bytes", *special_tokens])
            raise InputError(f"a vocabulary of {vocabulary} has no room for {needed}; give {least}")
        between = (part for text in texts for part in special.split(text)[::2])
        return cls(learn_merges(between, vocabulary - len(special_tokens)), special_tokens)

    @classmethod
    def from_gpt2(cls, merges_txt: str, special_tokens: Sequence[str] = ()) -> "BPE":
        """A tokenizer from the text of a merges.txt, where a line such as `Ġt he` is a merge."""
        merges = re.findall(r"(?m)^(?!#version)(\S+) (\S+)\s*$", merges_txt)
        ids = {name: i for i, name in enumerate([*LETTERS, *map("".join, merges)])}
        if not merges or any(part not in ids for merge in merges for part in merge):
            raise ValueError("this is not the text of a merges.txt; give the text, not its path")
        return cls([(ids[first], ids[second]) for first, second in merges], special_tokens)

    def __len__(self) -> int:
        return len(self.pieces)

    def encode(self, text: str) -> list[int]:
        """The token ids of `text`."""
        ids, tokens_of = [], cache(lambda word: [*map(ord, self._merge(as_bytes(word)))])
        for count, part in enumerate(self._special.split(text)):  # every second part is special
            if count % 2:
                ids.append(self.special_tokens[part])
            else:
                ids += chain.from_iterable(map(tokens_of, words(part)))
        return ids

    def _merge(self, word: str) -> str:
        """Make the merges in the order in which they were learned, and each from left to right.

        A merge makes only two new pairs. So the possible merges wait in a queue, and a long word is
        not searched again for each. A token that has joined its left neighbour becomes "".
        """
        tokens, merged = [*word, ""], self.merged
        before, after = [*range(-1, len(word))], [*range(1, len(word) + 2)]  # the neighbours
        queue = sorted((merged[pair], i) for i, pair in enumerate(pairs(word)) if pair in merged)
        while queue:
            token, i = heapq.heappop(queue)
            if merged.get(tokens[i] + tokens[j := after[i]]) != token:  # one of the two is taken
                continue
            tokens[i], tokens[j] = token, ""
            after[i], before[after[j]] = after[j], i
            for left, right in ((before[i], i), (i, after[i])):
                if (pair := tokens[left] + tokens[right]) in merged:
                    heapq.heappush(queue, (merged[pair], left))
        return "".join(tokens)

    def decode(self, ids: Sequence[int]) -> str:
        """The text of these ids. Bytes that do not form a whole character become �."""
        if strays := [i for i in ids if not 0 <= i < len(self)]:
            raise ValueError(f"there is no token {strays[0]}; they run from 0 to {len(self) - 1}")
        return b"".join(self.pieces[i] for i in ids).decode(errors="replace")
