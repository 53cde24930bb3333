"""Whose each file is, and which exercise it answers. What cannot be placed is listed."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from minirc.course.exercises import notebook
from minirc.course.exercises.assignment import MANIFEST
from minirc.course.grading.archives import Entry, Unreadable, entries, unzipped
from minirc.errors import InputError

LIMITS = {"py": 1_000_000, "json": 20_000_000, "ipynb": 30_000_000, "zip": 50_000_000}  # bytes
STUDENT_BYTES, STUDENT_CODE, CLASS_CODE = 100_000_000, 5_000_000, 1_000_000_000
MOST_FILES, DEEPEST = 20_000, 3  # in a student's zip; zips within zips

MOODLE = re.compile(r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_[a-z]+_?(?P<rest>.*)")
CANVAS = re.compile(
    r"(?:(?:LATE_)?(?P<anonymous>anon_[A-Za-z0-9]{5})|(?P<name>.+?)(?:_LATE|_late)?_(?P<id>\d+))"
    r"_(?:(?P<file>\d+)_|(?=(?:text|link)\.html))(?P<rest>.+\.\w+)"
)
COPY = re.compile(r"(.+?)((?:-\d+| ?\(\d+\)| \d+|(?: -)? [Cc]opy)*)")
WORK = re.compile(r"(?i)(.+?)\.(py|ipynb|zip)(\.py|\.txt)?")


@dataclass(frozen=True)
class File:
    place: str  # where it was found
    folder: tuple[str, ...]
    stem: str  # without what a browser or Canvas adds to a second copy
    rank: tuple[float, ...]  # of two copies, the later has the higher
    content: bytes


@dataclass
class Submission:
    name: str
    service: str = ""  # canvas or moodle, if it has an `id` there
    id: str = ""
    label: str = ""  # the name, made unique
    code: list[File] = field(default_factory=list)
    started_as: str = ""  # the ID that `start --student` was given, if its record was handed in
    unplaced: list[tuple[str, str]] = field(default_factory=list)  # each file, and why
    bytes_read: int = 0

    def add(self, entry: Entry, path: tuple[str, ...], sent: int = 0, depth: int = 0) -> None:
        """`path` is the entry's within this student's work, and `sent` Canvas's number for it."""
        try:
            if found := WORK.fullmatch(path[-1]):
                self._add_work(entry, path[:-1], found[1], found[2].lower(), sent, depth)
            elif path[-1] == MANIFEST:
                with suppress(ValueError, LookupError, TypeError, RecursionError):
                    record = json.loads(self._read(entry, "json"))
                    self.started_as = str(record["assignment"]["Assignment"]["student"])
            elif path[-1] not in ("", "README.md"):
                raise Unreadable("it is no Python file, notebook or zip")
        except Unreadable as reason:
            self.unplaced.append((str(entry), str(reason)))

    def _add_work(
        self, entry: Entry, folder: tuple[str, ...], stem: str, kind: str, sent: int, depth: int
    ) -> None:
        content = self._read(entry, kind)
        if kind == "zip":
            if depth == DEEPEST:
                raise Unreadable(f"it lies within {DEEPEST} zips")
            for inner in unzipped(content, entry.path, MOST_FILES):
                self.add(inner, (*folder, stem, *inner.path[len(entry.path) :]), sent, depth + 1)
            return
        copy = COPY.fullmatch(stem)
        assert copy is not None
        number = sum(int(n[:9]) for n in re.findall(r"\d+", copy[2]))
        rank = (sent, -len(folder), number, entry.time)
        files = [File(str(entry), folder, copy[1], rank, content)]
        if kind == "ipynb":
            try:
                files = [
                    File(f"{entry}, cell {name}", folder, name, (*rank, i), code.encode())
                    for i, (name, code) in enumerate(notebook.cells(content))
                ]
            except (ValueError, LookupError, TypeError, RecursionError):
                raise Unreadable("it is not a whole notebook") from None
            if not files:
                raise Unreadable("none of its cells calls exercises.check")
        if sum(len(file.content) for file in (*self.code, *files)) > STUDENT_CODE:
            raise Unreadable(f"the student has handed in over {STUDENT_CODE // 10**6} MB of code")
        self.code += files

    def _read(self, entry: Entry, kind: str) -> bytes:
        limit = max(min(LIMITS[kind], STUDENT_BYTES - self.bytes_read), 0)
        self.bytes_read += limit  # all of it, if the file is refused for its size
        content = entry.read(limit)
        self.bytes_read -= limit - len(content)
        return content

    def answers(self, names: Sequence[str]) -> Iterator[tuple[str, bool, File]]:
        """Each file that is named after an exercise: which, and whether exactly so."""
        for file in self.code:
            stem = re.sub(r"[\W_]+", "_", file.stem.casefold())
            near = [name for name in names if f"_{name.casefold()}_" in f"_{stem}_"]
            if near and not stem.startswith("test_"):
                name = max(near, key=len)
                yield name, stem == name.casefold(), file


def of_class(
    source: Path, skip: Sequence[Path] = ()
) -> tuple[list[Submission], list[tuple[str, str]]]:
    """The students' submissions, and the files that are nobody's, each with the reason."""
    students: dict[tuple[str, str, str], Submission] = {}
    strays, code = [], 0
    with ExitStack() as stack:
        found = entries(source, stack, skip)
        wrapper = _wrapper(found)
        for entry in found:
            path = entry.path[len(wrapper) :]
            if entry.path[: len(wrapper)] == wrapper and (owner := _owner(path)):
                who, rest, sent = owner
                student = students.setdefault(who, Submission(*who))
                code -= sum(len(file.content) for file in student.code)
                student.add(entry, rest, sent)
                code += sum(len(file.content) for file in student.code)
            elif entry.path[-1]:
                strays.append((str(entry), "it is in no student's folder"))
            if code > CLASS_CODE:
                raise InputError(
                    f"{source} holds over {CLASS_CODE // 10**6:,} MB of code; split it"
                )
    if not students:
        raise InputError(
            f"{source} holds no student's folder and no download from Canvas or Moodle; to grade "
            "one student's files, use `minirc exercises check`"
        )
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


def _owner(path: tuple[str, ...]) -> tuple[tuple[str, str, str], tuple[str, ...], int] | None:
    """The student's name, service and id; the path within their work; Canvas's file number."""
    first, rest = path[0], path[1:]
    if found := MOODLE.fullmatch(first):
        inner = (found["rest"], *rest) if found["rest"] or not rest else rest
        return (found["name"], "moodle", found["id"]), inner, 0
    if rest:
        return (first, "", ""), rest, 0
    if "/" not in first and "\\" not in first:  # those are in a path that leads out of its zip
        if found := CANVAS.fullmatch(first):
            who = found["anonymous"] or found["name"], "canvas", found["id"] or ""
            return who, (found["rest"],), int(found["file"] or 0)
        if (found := WORK.fullmatch(first)) and found[2].lower() != "py":
            return (re.sub(r" ?\(\d+\)$", "", found[1]), "", ""), path, 0
    return None
