"""An ensemble: readers that make different mistakes do better together than alone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike as OsPath
from typing import Self

import numpy as np

from minirc.errors import InputError
from minirc.files.writing import PathLike
from minirc.reader.answering import Answerer
from minirc.reader.base import Reader
from minirc.reader.spans import Reading

AT_A_TIME = 4096  # questions that each member reads before the next member has its turn


class Ensemble(Answerer):
    """Several readers as one. It averages their p_start and p_end, and then chooses the span.

    The members must split a passage into the same tokens. Each reads it with its own vocabulary and
    in its own windows, and an answer may be as long as any of them allows.
    """

    def __init__(self, members: Iterable[Reader]) -> None:
        self.members = list(members) if isinstance(members, Iterable) else []
        if not self.members or not all(isinstance(member, Reader) for member in self.members):
            raise InputError(
                "Ensemble takes a list of one Reader or more; for run folders and checkpoints, "
                'use Ensemble.load(["runs/a", "runs/b"])'
            )
        first, *others = self.members
        for member in others:
            if member._tokeniser() != first._tokeniser():
                raise InputError(
                    f"{first.name} and {member.name} split a passage into different tokens, so "
                    "their probabilities cannot be averaged. Make an ensemble of readers that "
                    "were trained from presets, or of BERTs with the same tokenizer.json"
                )

    @classmethod
    def load(cls, sources: Iterable[PathLike | None], device: str = "cpu") -> Self:
        """The ensemble of these models, each as `Reader.load` takes it."""
        if isinstance(sources, str | OsPath) or not (sources := list(sources)):
            raise InputError('Ensemble.load takes a list of models, such as ["runs/a", "runs/b"]')
        return cls(Reader.load(source, device) for source in sources)

    def read(self, pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[int, Reading]]:
        for first in range(0, len(pairs), AT_A_TIME):
            some = pairs[first : first + AT_A_TIME]
            readings = [dict(member.read(some)) for member in self.members]
            for index in range(len(some)):
                yield first + index, average([own[index] for own in readings])


def average(readings: Sequence[Reading]) -> Reading:
    """The logits are ln Σ p. Their softmax divides by the number of members, and gives the mean."""
    logits = np.logaddexp.reduce([reading.log_probabilities for reading in readings])  # (2, N)
    longest = max(reading.max_answer for reading in readings)
    return replace(readings[0], logits=logits, max_answer=longest)
