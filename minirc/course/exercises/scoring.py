"""From what happened in each part of an exercise to its status, its points and its hint."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from minirc.course.exercises.cases import Exercise, Part


@dataclass(frozen=True)
class Outcome:
    status: str  # passed, wrong, not started, error, timeout or missing
    hint: str = ""
    cause: str = ""
    ends: bool = False  # it stands for all the parts that are left
    voids: bool = False  # and for those before it
    printed: str = ""  # the start of what the file has printed so far
    repair: str = ""  # the faulty line as it should read, if the task may give that

    @property
    def message(self) -> str:
        is_shown = self.printed and self.status != "passed"
        return f"{self.hint}\nIt printed:\n{self.printed}" if is_shown else self.hint


@dataclass(frozen=True)
class Grade:
    name: str
    parts: list[tuple[Part, Outcome]]

    @property
    def failed(self) -> list[Outcome]:
        return [outcome for _, outcome in self.parts if outcome.status != "passed"]

    @property
    def points(self) -> float:
        return sum(part.points for part, outcome in self.parts if outcome.status == "passed")

    @property
    def most(self) -> float:
        return sum(part.points for part, _ in self.parts)

    @property
    def status(self) -> str:
        statuses = {outcome.status for _, outcome in self.parts}
        if len(statuses) == 1:
            return statuses.pop()
        return next((status for status in ("timeout", "error") if status in statuses), "wrong")

    @property
    def first_fault(self) -> Outcome:
        """One thing at a time: the first part that fails, of those that were tried."""
        tried = [outcome for outcome in self.failed if outcome.status != "not started"]
        return (tried or self.failed or [Outcome("passed")])[0]

    @property
    def hint(self) -> str:
        lines = [self.first_fault.message]
        is_mixed = len({outcome.status == "not started" for outcome in self.failed}) > 1
        if is_mixed or (self.points and self.failed):
            words = {"passed": "passed", "not started": "not written yet"}
            for part, outcome in self.parts:
                is_excused = outcome.status == "passed" and outcome.hint
                said = outcome.hint if is_excused else f"{words.get(outcome.status, 'failed')}."
                lines.append(f"Part “{part.name}”: {said}")
        return "\n".join(lines)

    @property
    def line(self) -> int | None:
        """The line that the hint quotes, for an editor to mark."""
        hint = self.first_fault.hint
        found = re.search(r'", line (\d+)\n    ', hint) or re.search(r"In line (\d+)", hint)
        return int(found[1]) if found else None

    @property
    def repair(self) -> str:
        return self.first_fault.repair

    @property
    def message(self) -> str:
        return self.hint + f"\nThe check passes if line {self.line} is: {self.repair}" * bool(
            self.repair
        )

    @property
    def printed(self) -> str:
        return max((outcome.printed for _, outcome in self.parts), key=len)

    def __str__(self) -> str:
        share = f"partly right: {figure(self.points)} of {figure(self.most)} points"
        verdict = share if self.points and self.status == "wrong" else self.status
        return f"{self.name:25} {verdict}\n{textwrap.indent(self.message, '    ')}".rstrip()


def graded(exercise: Exercise, outcomes: Sequence[Outcome]) -> Grade:
    last = outcomes[-1]
    kept = [] if last.voids else list(outcomes)
    kept += [last] * (len(exercise.parts) - len(kept))
    return Grade(exercise.name, list(zip(exercise.parts, kept, strict=True)))


def out_of_time(seconds: float, text: str, line: int) -> Outcome:
    """`line` was running in the file's `text`; 0 if that is not known."""
    hint = f"Stopped after {seconds:g} s. Is there a loop or a wait that never ends?"
    for code in text.split("\n")[line - 1 : line]:
        hint += f"\n  In line {line}: {code.strip()[:200]}"
    return Outcome("timeout", hint, "out of time", ends=True)


# The machine gave the file too little of its time to tell whether it is right.
UNDECIDED = Outcome("timeout", "The computer was too busy to finish. Try again.", "busy", ends=True)


def figure(points: float) -> str:
    return f"{points:.2f}".rstrip("0").rstrip(".")
