"""`minirc exercises grade`: from a download of submissions to the files of grades."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from minirc.course.exercises.assignment import PERSONAL, Assignment
from minirc.course.exercises.catalogue import NEWEST
from minirc.course.exercises.supervisor import Limits
from minirc.course.grading import (
    classroom,
    copies,
    identities,
    marks,
    reports,
    submissions,
    versions,
)
from minirc.course.grading.classroom import Student
from minirc.course.grading.gradebook import Gradebook
from minirc.course.grading.progress import Progress
from minirc.errors import InputError
from minirc.files.writing import check_writable, write_text


def grade_class(args: argparse.Namespace, course: Assignment, left_out: Sequence[str]) -> None:
    if args.out.suffix.lower() != ".csv":
        raise InputError(
            f"grades are written as CSV; give --out a name such as {args.out.stem}.csv"
        )
    feedback, summary, filled, kept = ours = reports.beside(args.out)
    for path in (args.out, summary, filled, kept):
        check_writable(path, [args.submissions, args.gradebook, args.marks])
    if args.column and not args.gradebook:
        raise InputError("--column names a column of the file that --gradebook gives; add that")
    book = Gradebook(args.gradebook, args.column) if args.gradebook else None
    if args.marks and not (course.written or course.late):
        raise InputError("--marks needs a [written] part to be graded, or [late] in course.toml")
    sheet = marks.Marks(args.marks, course) if args.marks else None
    handed_in, strays = submissions.of_class(args.submissions, [args.out, *ours])
    found = [versions.found_in(submission, course) for submission in handed_in]
    course, notes = _as_handed_in(args, course, {name for answers in found for name in answers})
    notes += [f"{x} is not counted, since the names or weeks given leave it out." for x in left_out]
    students = [classroom.enrolled(*each, course) for each in zip(handed_in, found, strict=True)]
    if book:
        book.match(students)
    unverified = identities.check_claims(students, book.export.by_spelling if book else ())
    _release(args.release, students)

    limits = Limits(args.timeout, args.memory)
    settled = [student for student in students if not student.held]
    _grade(settled, Progress(kept, course, limits), limits, args.jobs)
    notes += marks.merge(sheet, students, course)

    reports.write_grades(args.out, students, course)
    reports.write_feedback(feedback, students, course)
    remarks = {
        "Identical answers, apart from comments and layout:": copies.identical(students),
        "Personal exercises whose ID could not be verified:": unverified,
        "The gradebook:": book.write(filled, students, course.most) if book else [],
        "Notes:": notes,
    }
    write_text(summary, text := reports.summary(students, course, strays, remarks))
    kept.unlink(missing_ok=True)
    print(f"{text}\nWrote {args.out}, {summary}{f', {filled}' * bool(book)} and {feedback}.")


def _as_handed_in(
    args: argparse.Namespace, course: Assignment, answered: set[str]
) -> tuple[Assignment, list[str]]:
    """The exercises to grade, and a note on those that nobody has answered."""
    if not (args.names or args.course):
        names = [n for n in course.names if n not in NEWEST or answered.intersection(NEWEST)]
        course = replace(course, names=[*names, *(n for n in PERSONAL if n in answered)])
    if not answered.intersection(course.names):
        advice = "" if args.course else "; for your own course, add --from COURSE"
        raise InputError(f"no file in {args.submissions} is named after these exercises{advice}")
    absent = ", ".join(name for name in course.names if name not in answered)
    note = f"Nobody handed in {absent}. Name the exercises to grade only those."
    if absent and args.gradebook and not args.names:
        raise InputError(f"the gradebook would count them all. {note}")
    return course, [note] if absent else []


def _release(names: Sequence[str], students: Sequence[Student]) -> None:
    by_label = {student.submission.label: student for student in students}
    for name in names:
        if name not in by_label:
            held = [repr(label) for label, student in by_label.items() if student.held]
            choices = f"those who are held: {', '.join(held)}" if held else "nobody is held"
            raise InputError(f"--release: no submission is called {name!r}; {choices}")
        by_label[name].held.clear()


def _grade(students: Sequence[Student], progress: Progress, limits: Limits, jobs: int) -> None:
    from tqdm import tqdm  # slow to import

    waiting = [student for student in students if not progress.restore(student)]
    if done := len(students) - len(waiting):
        print(f"Going on from {progress.path}, in which {done} are graded.", file=sys.stderr)
    pause = 0.2 if sys.stderr.isatty() else 20
    bar = tqdm(None, "Grading", len(students), unit="student", initial=done, mininterval=pause)
    try:
        with bar, closing(classroom.grade_all(waiting, progress.course, limits, jobs)) as finished:
            for student in finished:
                if not student.held:
                    progress.keep(student)
                    done += 1
                else:
                    student.grades.clear()
                bar.update()
    except KeyboardInterrupt:
        stopped = f"Stopped, with {done} of {len(students)} students graded."
        print(f"{stopped} Run the same command to go on from there.", file=sys.stderr)
        raise
