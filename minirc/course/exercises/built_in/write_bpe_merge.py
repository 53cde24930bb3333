"""Write the function: a merge of byte-pair encoding, and its reverse.

A text is a list of token ids. The ids 0 to 255 are bytes, and each later id stands for a pair of
earlier ones.
"""


def merge(ids: list[int], pair: tuple[int, int], new: int) -> list[int]:
    """`ids` with `new` for each occurrence of `pair`. Where two overlap, the left one is merged."""
    # BEGIN SOLUTION
    merged: list[int] = []
    i = 0
    while i < len(ids):
        is_pair = tuple(ids[i : i + 2]) == pair
        merged.append(new if is_pair else ids[i])
        i += 2 if is_pair else 1
    return merged
    # END SOLUTION


def unmerge(ids: list[int], merges: list[tuple[int, int]]) -> list[int]:
    """The bytes that `ids` stand for, as a list. The id 256 + i is the pair `merges[i]`."""
    # BEGIN SOLUTION
    found = []
    for token in ids:
        found += [token] if token < 256 else unmerge([*merges[token - 256]], merges)
    return found
    # END SOLUTION


# BEGIN CASES
from minirc.course.exercises import mistake, part, values

OVERLAP = "overlapping pairs", "Go from the left, and use each token in one pair at most."
PARTS = [
    part(
        "merge",
        4,
        values("merge", [5, 1, 2, 2, 1, 7, 1, 2, 1], (1, 2), 256),
        values("merge", [256, 9, 3, 256, 9], (256, 9), 257),
        values("merge", [4], (4, 6), 300),
    ),
    part(
        "a pair of equal tokens",
        2,
        values("merge", [7, 7, 7, 3], (7, 7), 256, hint=OVERLAP),
        values("merge", [1, 8, 8, 8, 8], (8, 8), 260, hint=OVERLAP),
    ),
    part(
        "unmerge",
        4,
        values("unmerge", [257, 255, 256], [(1, 2), (3, 4)]),
        values("unmerge", [0, 258, 257], [(5, 6), (256, 7), (257, 256)]),
    ),
]
MISTAKES = [
    mistake(
        "last token lost",
        "It begins no pair, but it belongs in the result.",
        "i < len(ids)",
        "i < len(ids) - 1",
    ),
    mistake(
        "second token of the pair kept",
        "After a merge, move on by two.",
        "2 if is_pair else 1",
        "1",
    ),
    mistake(
        "pairs sought at every second position",
        "Where there is no merge, move on by one.",
        "merged.append(new if is_pair else ids[i])\n        i += 2 if is_pair else 1",
        "merged += [new] if is_pair else ids[i : i + 2]\n        i += 2",
    ),
    mistake(
        "nothing merged",
        "In Python a list never equals a tuple: [1, 2] != (1, 2).",
        "tuple(ids[i : i + 2])",
        "ids[i : i + 2]",
    ),
    mistake(
        "order of the pair ignored",
        "(1, 2) and (2, 1) are different pairs.",
        "tuple(ids[i : i + 2]) == pair",
        "sorted(ids[i : i + 2]) == sorted(pair)",
    ),
    mistake(
        "only the first occurrence",
        "Merge all of them.",
        "== pair",
        "== pair and new not in merged",
    ),
    mistake(
        "only one merge undone",
        "The two halves of a token may be merged tokens themselves.",
        "unmerge([*merges[token - 256]], merges)",
        "[*merges[token - 256]]",
    ),
    mistake("256 taken for a byte", "The last byte is 255.", "token < 256", "token <= 256"),
]
