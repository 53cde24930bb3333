"""Whose personal exercises a submission may answer.

A personal file names the ID that it was made for. A copied file names its author's, so the ID alone
proves nothing: it is held against what else is known of each student.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from minirc.course.exercises.personal import plain


@dataclass(frozen=True)
class Ruling:
    accepted: bool
    note: str = ""  # for the instructor, and for the student too if the ID is refused


def spellings(known: Iterable[str]) -> set[str]:
    """The forms of these names, numbers and addresses that a student might give as an ID."""
    found = set()
    for text in known:
        last, comma, first = text.partition(",")
        words = text.split()
        turned = first + last if comma else "".join(words[-1:] + words[:-1])
        found |= {plain(text), plain(turned), plain(text.partition("@")[0])}
    return found - {""}


def rulings(claims: Sequence[set[str]], known: Sequence[set[str]]) -> list[dict[str, Ruling]]:
    """For each student, a ruling on each ID that their files name."""

    def ruling(claim: str, student: int) -> Ruling:
        if plain(claim) in known[student]:
            return Ruling(True)
        said = f"The file was made for the ID {claim!r}"
        if any(plain(claim) in theirs for theirs in known):
            return Ruling(False, f"{said}, which is another student's.")
        if sum(plain(claim) in map(plain, theirs) for theirs in claims) > 1:
            return Ruling(False, f"{said}, and so was another student's. Whose is it?")
        return Ruling(True, f"{said}, which nobody else uses. It could not be verified.")

    return [{claim: ruling(claim, i) for claim in theirs} for i, theirs in enumerate(claims)]
