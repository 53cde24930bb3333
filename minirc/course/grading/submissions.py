"""Whose each file is. What cannot be placed is listed."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from minirc.course.exercises.assignment import MANIFEST
from minirc.course.exercises.sources import decoded
from minirc.course.grading.archives import Entry, Unreadable, entries, unzipped
from minirc.errors import InputError

LIMITS = {"py": 1_000_000, "json": 20_000_000, "ipynb": 30_000_000, "zip": 50_000_000}  # bytes
STUDENT_BYTES, STUDENT_CODE, CLASS_CODE = 100_000_000, 5_000_000, 1_000_000_000
MOST_FILES, DEEPEST = 20_000, 3  # in a student's zip; zips within zips

# The number is a participant's or a team's. Those who are in no team make one without a number.
MOODLE = re.compile(r"(?P<name>.+?)(?:_(?P<id>\d+))?_assignsubmission_[a-z]+_?(?P<rest>.*)")
CANVAS = re.compile(
    r"(?:(?:LATE_)?(?P<anonymous>anon_[A-Za-z0-9]{5})|(?P<name>.+?)(?:_LATE|_late)?_(?P<id>\d+))"
    r"_(?:(?P<file>\d+)_|(?=(?:text|link)\.html))(?P<rest>.+\.\w+)"
)
GRADESCOPE = "submission_metadata.yml"  # says who handed in each folder of an export
COPY = re.compile(r"(?:-\d+| ?\(\d+\)| \d+|(?: -)? [Cc]opy)+$")
WORK = re.compile(r"(?i)(.+?)\.(py|ipynb|zip)(\.py|\.txt)?")
PACKED = re.compile(r"(?i).+\.(rar|7z|tar|gz|tgz|xz|bz2)")


@dataclass(frozen=True)
class File:
    place: str  # where it was found
    folder: tuple[str, ...]
    full_stem: str
    sent: int  # Canvas's number for it
    archive: str  # the student's zip that it lies in, whose times are their own
    time: float = field(repr=False)
    text: str = ""
    cells: tuple[str, ...] = ()  # of a notebook, with "" for each that is not code

    @property
    def stem(self) -> str:
        """Without what a browser or Canvas adds to a second copy."""
        return COPY.sub("", self.full_stem)

    @property
    def size(self) -> int:
        return sum(map(len, (self.text, *self.cells)))


@dataclass
class Submission:
    name: str
    service: str = ""  # canvas or moodle, if it has an `id` there
    id: str = ""
    label: str = ""  # the name, made unique
    people: list[list[str]] = field(default_factory=list)  # each one's name, numbers and address
    is_late: bool = False
    code: list[File] = field(default_factory=list)
    started_as: str = ""  # the ID that `start --student` was given, if its record was handed in
    unplaced: list[tuple[str, str]] = field(default_factory=list)  # each file, and why
    unread: list[str] = field(default_factory=list)  # those of them that may hold an answer
    bytes_read: int = 0
    size: int = 0  # of the code

    @property
    def identities(self) -> list[str]:
        return [self.name, self.id, *(text for person in self.people for text in person)]

    def add(self, entry: Entry, path: tuple[str, ...], sent: int = 0, zips: int = 0) -> None:
        """`path` is the entry's within this student's work, and `sent` Canvas's number for it."""
        try:
            if found := WORK.fullmatch(path[-1]):
                file = File(str(entry), path[:-1], found[1], sent, entry.archive, entry.time)
                self._add_work(entry, file, found[2].lower(), zips)
            elif path[-1] == MANIFEST:
                with suppress(ValueError, LookupError, TypeError, RecursionError):
                    record = json.loads(self._read(entry, "json"))
                    self.started_as = str(record["assignment"]["Assignment"]["student"])
            elif path[-1] not in ("", "README.md"):
                raise Unreadable("it is not a Python file, notebook or zip")
        except Unreadable as reason:
            self.unplaced.append((str(entry), str(reason)))
            if WORK.fullmatch(path[-1]) or PACKED.fullmatch(path[-1]):
                self.unread.append(str(entry))

    def _add_work(self, entry: Entry, file: File, kind: str, zips: int) -> None:
        content = self._read(entry, kind)
        if kind == "zip":
            if zips == DEEPEST:
                raise Unreadable(f"it is inside {DEEPEST} nested zips")
            for inner in unzipped(content, entry.path, MOST_FILES):
                path = (*file.folder, file.full_stem, *inner.path[len(entry.path) :])
                self.add(inner, path, file.sent, zips + 1)
            return
        try:
            text = decoded(content, "it")
            file = (
                replace(file, cells=_cells(text)) if kind == "ipynb" else replace(file, text=text)
            )
        except InputError:
            raise Unreadable("it is not a text file") from None
        except (ValueError, LookupError, TypeError, RecursionError):
            raise Unreadable("it is not a complete notebook") from None
        if self.size + file.size > STUDENT_CODE:
            raise Unreadable(f"the student has handed in over {STUDENT_CODE // 10**6} MB of code")
        self.code.append(file)
        self.size += file.size

    def _read(self, entry: Entry, kind: str) -> bytes:
        limit = max(min(LIMITS[kind], STUDENT_BYTES - self.bytes_read), 0)
        self.bytes_read += limit  # all of it, if the file is refused for its size
        content = entry.read(limit)
        self.bytes_read -= limit - len(content)
        return content


def _cells(notebook: str) -> tuple[str, ...]:
    cells = json.loads(notebook)["cells"]
    return tuple("".join(x["source"]) if x["cell_type"] == "code" else "" for x in cells) or ("",)


def of_class(
    source: Path, skip: Sequence[Path] = ()
) -> tuple[list[Submission], list[tuple[str, str]]]:
    """The students' submissions, and the files that are nobody's, each with the reason."""
    students: dict[tuple[str, str, str], Submission] = {}
    strays, code = [], 0
    with ExitStack() as stack:
        found = entries(source, stack, skip)
        index = _gradescope_index(found)
        wrapper = index.path[:-1] if index else _wrapper(found)
        for entry in found:
            path = entry.path[len(wrapper) :]
            if entry.path[: len(wrapper)] == wrapper and (owner := _owner(path)):
                who, rest, sent, is_late = owner
                student = students.setdefault(who, Submission(*who))
                student.is_late |= is_late
                code -= student.size
                student.add(entry, rest, sent)
                code += student.size
            elif entry.path[-1] and entry is not index:
                strays.append((str(entry), "it is in no student's folder"))
            if code > CLASS_CODE:
                raise InputError(
                    f"{source} holds over {CLASS_CODE // 10**6:,} MB of code; split it"
                )
        submitters = _submitters(index) if index else {}
    if not students:
        raise InputError(
            f"{source} holds no student's folder and no download from Canvas, Moodle or "
            "Gradescope; to grade one student's files, use `minirc exercises check`"
        )
    for student in students.values():
        if people := submitters.get(student.name):
            student.id, student.people = student.name, people
            student.name = " and ".join(person[0] for person in people)
    namesakes = Counter(student.name for student in students.values())
    for student in students.values():
        is_shared = namesakes[student.name] > 1 and student.id
        student.label = f"{student.name} ({student.id})" if is_shared else student.name
    return sorted(students.values(), key=lambda student: student.label.casefold()), strays


def of_one(folder: Path, name: str) -> Submission:
    student = Submission(name, label=name)
    with ExitStack() as stack:
        for entry in entries(folder, stack):
            student.add(entry, entry.path)
    return student


def _gradescope_index(found: list[Entry]) -> Entry | None:
    """It lies beside the students' folders. One that is inside a student's folder is not it."""
    for index in (entry for entry in found if entry.path[-1] == GRADESCOPE):
        above = index.path[:-1]
        if all(x.path[: len(above)] == above for x in found if WORK.fullmatch(x.path[-1])):
            return index
    return None


def _submitters(index: Entry) -> dict[str, list[list[str]]]:
    """For each folder, the name, ID and address of each student who handed it in."""
    import yaml  # it has compiled code

    try:
        records = yaml.load(index.read(CLASS_CODE), yaml.CBaseLoader)  # all as text, 007 too
        return {
            folder: [
                [*filter(None, (person.get(key) for key in (":name", ":sid", ":email"))), folder]
                for person in record[":submitters"]
            ]
            for folder, record in records.items()
        }
    except (Unreadable, yaml.YAMLError, AttributeError, LookupError, TypeError) as error:
        raise InputError(f"{index} is damaged; export the submissions again") from error


def _wrapper(found: list[Entry]) -> tuple[str, ...]:
    """The folders round the whole class, as zipping a folder makes one."""
    paths = [entry.path for entry in found if WORK.fullmatch(entry.path[-1])]
    wrapper = best = tuple[str, ...]()
    while len({path[0] for path in paths}) == 1 and all(len(path) > 1 for path in paths):
        if MOODLE.fullmatch(paths[0][0]):
            break
        wrapper, paths = (*wrapper, paths[0][0]), [path[1:] for path in paths]
        owners = [owner and owner[0] for owner in map(_owner, paths)]
        known = {owner for owner in owners if owner}
        if any(service for _, service, _ in known) or (len(known) > 1 and owners.count(None) < 2):
            best = wrapper
    return best


def _owner(path: tuple[str, ...]) -> tuple[tuple[str, str, str], tuple[str, ...], int, bool] | None:
    """The name, service and id; the path within their work; Canvas's file number; and if late."""
    first, rest = path[0], path[1:]
    if found := MOODLE.fullmatch(first):
        inner = (found["rest"], *rest) if found["rest"] or not rest else rest
        return (found["name"], "moodle", found["id"] or ""), inner, 0, False
    if rest:
        return (first, "", ""), rest, 0, False
    if "/" not in first and "\\" not in first:  # those are in a path that leads out of its zip
        if found := CANVAS.fullmatch(first):
            who = found["anonymous"] or found["name"], "canvas", found["id"] or ""
            is_late = "LATE_" in first[: found.start("rest")].replace(who[0], "", 1).upper()
            return who, (found["rest"],), int(found["file"] or 0), is_late
        if (found := WORK.fullmatch(first)) and found[2].lower() != "py":
            return (re.sub(r" ?\(\d+\)$", "", found[1]), "", ""), path, 0, False
    return None
