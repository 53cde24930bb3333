"""Which exercise each of a student's files answers, and which of several versions may count."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from minirc.course.exercises import personal
from minirc.course.exercises.assignment import PERSONAL, Assignment
from minirc.course.exercises.cases import Exercise
from minirc.course.exercises.cells import Notebook, split_script
from minirc.course.exercises.sources import CHECK, defined_in, same_code
from minirc.course.grading.submissions import File, Submission

MOST_VERSIONS = 8
CLEARLY_LATER = 60  # seconds. Files that are downloaded or unpacked together differ by less


@dataclass(frozen=True)
class Version:
    """One answer to one exercise: a file, or a cell with what it needs."""

    file: File
    place: str
    code: str
    exercise: Exercise = field(repr=False)  # a personal one is that of the `claim`
    is_exact: bool = False  # the file has the exercise's name, and nothing more
    claim: str = ""  # the ID that a personal exercise was made for

    @property
    def is_begun(self) -> bool:
        return not same_code(self.code, self.exercise.starter)

    def replaces(self, other: "Version") -> bool:
        """Whether the download shows that it is newer. A number such as (1) does not."""
        new, old = self.file, other.file
        names = {re.sub(r"-\d+$", "", file.full_stem) for file in (new, old)}
        is_sent_again = new.sent > old.sent > 0 and len(names) == 1  # Canvas adds -1 to those
        is_later = new.archive == old.archive and new.time > old.time + CLEARLY_LATER
        return self.is_exact >= other.is_exact and (is_sent_again or is_later)


def found_in(submission: Submission, course: Assignment) -> dict[str, list[Version]]:
    """Every answer that was handed in, by exercise."""
    found, known = defaultdict(list), course.known()
    otherwise = submission.started_as or submission.name  # the ID, if a file does not say
    for file in submission.code:
        for version in _answers(file, known):
            if (name := version.exercise.name) in PERSONAL:
                whole = "\n".join(file.cells)
                claim = personal.made_for(version.code) or personal.checked_as(whole)
                claim = claim or personal.made_for(whole) or otherwise
                theirs = replace(course, student=claim).exercise(name).as_begun(version.code)
                version = replace(version, exercise=theirs, claim=claim)
            found[name].append(version)
    return dict(found)


def _answers(file: File, known: Mapping[str, Exercise]) -> Iterator[Version]:
    stem = re.sub(r"[\W_]+", "_", file.stem.casefold())
    near = [name for name in known if f"_{name.casefold()}_" in f"_{stem}_"]
    if file.folder[-2:] in (("exercises", "built_in"), ("exercises", "solutions")):
        return  # a copy of minirc came along, of this release or an older one
    if near and not file.cells and not stem.startswith("test_"):
        name = max(near, key=len)
        yield Version(file, file.place, file.text, known[name], stem == name.casefold())
    elif file.cells or CHECK.search(file.text):
        notebook = Notebook(file.cells or [cell for _, cell in split_script(file.text)], known)
        for name in known:
            for cell, code in notebook.answers(name):
                yield Version(file, f"{file.place}, cell {cell + 1}", code, known[name])


def in_question(versions: list[Version]) -> list[Version]:
    """Those that are marked, of which the best counts. Just one, if it is clearly the newest."""
    if len(versions) > 1:
        needs = versions[0].exercise.needs
        versions = [v for v in versions if v.is_begun] or versions[:1]
        versions = [v for v in versions if v.is_exact or needs & defined_in(v.code)] or versions
        versions = sorted(versions, key=lambda version: (version.is_exact, version.file.time))
        versions = list({version.code: version for version in versions}.values())[-MOST_VERSIONS:]
    return [old for old in versions if not any(new.replaces(old) for new in versions)] or versions
