"""`minirc exercises`: list, start and check for students; new, publish, grade, gradescope."""

import argparse
import json
import os
import signal
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from minirc.cli import grade as grading
from minirc.cli.flags import positive_int
from minirc.course.exercises import folder
from minirc.course.exercises.assignment import Assignment, UnknownExercise
from minirc.course.exercises.supervisor import Limits
from minirc.course.grading import authoring, gradescope, reports
from minirc.errors import InputError
from minirc.files.writing import check_writable

JSON_VERSION = 1


class _Action(argparse.ArgumentParser):
    def parse_known_args(self, *args: Any, **options: Any) -> Any:
        """Names may stand after a flag too."""
        found, rest = super().parse_known_args(*args, **options)
        if hasattr(found, "names") and not any(word.startswith("-") for word in rest):
            found.names, rest = [*found.names, *rest], []
        return found, rest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(
        dest="action", required=True, metavar="ACTION", parser_class=_Action
    )

    def action(name: str, summary: str, act: Any) -> argparse.ArgumentParser:
        added = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(act=act, refuse=added.error)
        return added

    def path(to: argparse.ArgumentParser, name: str, shown: str, text: str, **more: Any) -> None:
        to.add_argument(name, metavar=shown, help=text, type=more.pop("type", Path), **more)

    listing = action("list", "show the exercises, from easy to hard", _list)
    path(
        listing, "folder", "DIR", "list only the exercises of this folder", type=_folder, nargs="?"
    )

    start = action("start", "write the starter files; files that exist already are kept", _start)
    path(start, "folder", "DIR", "the folder to work in")
    start.add_argument(
        "--student",
        metavar="ID",
        help="your ID, from which the personal exercises are made; if you name no exercises, "
        "two personal ones are added",
    )

    check = action("check", "grade a folder", _check)
    check.epilog = (
        "The exit status is 0 if all pass, 1 if any does not, and 2 for a wrong argument."
    )
    path(check, "folder", "DIR", "the folder that `start` wrote", type=_folder)
    check.add_argument(
        "--repair",
        action="store_true",
        help="let a hint give the edit that repairs a backward; not for personal or course work",
    )
    check.add_argument("--json", action="store_true", help="print the grades as JSON")

    new = action("new", "add an example exercise to your own course, to edit", _new)
    path(new, "course", "COURSE", "the course's folder; it is created if it does not exist")
    new.add_argument("name", metavar="NAME", help="the exercise's name")

    publish = action("publish", "check a course, and write the students' copy", _publish)
    path(publish, "course", "COURSE", "the course's folder")
    path(publish, "--out", "DIR", "the folder for the students' copy", required=True)

    grade = action("grade", "grade a class; this runs the students' code", _grade)
    path(grade, "submissions", "SUBMISSIONS", "a folder or a zip of the submissions")
    path(grade, "--out", "FILE.csv", "the CSV file in which to write the grades", required=True)
    path(grade, "--gradebook", "FILE", "a gradebook exported from Canvas or Moodle, to fill in")
    path(grade, "--marks", "FILE", "a spreadsheet of your marks for the course's written parts")
    grade.add_argument("--column", metavar="TITLE", help="the gradebook's column to fill in")
    grade.add_argument(
        "--release",
        metavar="NAME",
        action="append",
        default=[],
        help="grade this held student's files as they are; may be repeated",
    )
    jobs = min(os.cpu_count() or 1, 4)
    grade.add_argument(
        "--jobs",
        metavar="N",
        type=positive_int,
        default=jobs,
        help=f"how many students to grade at once (default: {jobs})",
    )

    zipped = action("gradescope", "write an autograder for Gradescope", _gradescope)
    path(zipped, "--out", "FILE.zip", "the zip file to write", required=True)

    for each in (start, check, publish, grade, zipped):
        each.add_argument("names", metavar="NAME", nargs="*", help="only these exercises or weeks")
    for each in (start, check, grade, zipped):
        path(each, "--from", "COURSE", "a course's folder, or its students' copy", dest="course")
    for each in (check, grade):
        for flag, unit, default, what in (
            ("--timeout", "SECONDS", Limits.seconds, "time"),
            ("--memory", "MB", Limits.megabytes, "memory"),
        ):
            text = f"{what} limit for each exercise (default: {default})"
            each.add_argument(flag, metavar=unit, type=positive_int, default=default, help=text)


def run(args: argparse.Namespace) -> int:
    try:
        return args.act(args) or 0
    except UnknownExercise as error:
        return args.refuse(str(error))


def _list(args: argparse.Namespace) -> None:
    if args.folder and not authoring.is_course(args.folder):
        chosen = folder.assigned(args.folder)
    else:
        chosen = authoring.opened(args.folder)
    for exercise in map(chosen.exercise, chosen.names):
        print(f"{exercise.name:25} {exercise.level:8}{exercise.title}")


def _start(args: argparse.Namespace) -> None:
    if authoring.is_course(args.folder):
        raise InputError(f"{args.folder} is a course's own folder; name another to work in")
    course = replace(authoring.opened(args.course), student="").choosing(args.names)
    written, kept = folder.start(args.folder, course.for_student(args.student))
    others = f", and left the {len(kept)} that were there as they are" if kept else ""
    print(f"Wrote {len(written)} files to {args.folder}{others}. Begin with README.md.")
    if terms := course.terms():
        print(terms)


def _check(args: argparse.Namespace) -> int:
    if authoring.is_course(args.folder):
        raise InputError(f"{args.folder} is a course's own folder; `publish` checks that")
    chosen = folder.assigned(args.folder)
    if args.course:
        chosen = replace(authoring.opened(args.course), student=chosen.student)
    exercises = list(map(chosen.exercise, chosen.choosing(args.names).names))
    if args.repair:
        chosen.check_practice([exercise.name for exercise in exercises])
    limits, grades = Limits(args.timeout, args.memory), []
    for grade in folder.grade(args.folder, exercises, limits, bool(args.names), args.repair):
        grades.append({"name": grade.name, "status": grade.status, "hint": grade.message})
        if not args.json:
            print(reports.printable(str(grade)), flush=True)
    passed = sum(grade["status"] == "passed" for grade in grades)
    if args.json:
        totals = {"version": JSON_VERSION, "passed": passed, "total": len(grades)}
        print(json.dumps(totals | {"exercises": grades}, indent=1))
    else:
        print(f"\n{passed} of {len(grades)} passed. {chosen.terms()}".rstrip())
    return 0 if passed == len(grades) else 1


def _new(args: argparse.Namespace) -> None:
    path = authoring.new(args.course, args.name)
    print(f"Wrote {path}, a working example. Edit it, and then run `minirc exercises publish`.")


def _publish(args: argparse.Namespace) -> None:
    names = ", ".join(authoring.publish(args.course, args.out, args.names).names)
    print(
        f"Each solution passes and each starter fails. {args.out} is the students' copy of {names}."
    )


def _for_grading(args: argparse.Namespace, whole: Assignment) -> Assignment:
    course = whole.choosing(args.names)
    if args.course and not authoring.is_course(args.course):
        print(f"{args.course} is a students' copy, so hidden parts are left out.", file=sys.stderr)
    authoring.verify(course)
    return course


def _gradescope(args: argparse.Namespace) -> None:
    check_writable(args.out)
    gradescope.write(args.out, course := _for_grading(args, authoring.opened(args.course)))
    print(f"Wrote {args.out}. Upload it as an autograder of {course.automatic:g} points.")
    if course.written or course.late:
        print("It adds no written marks and no late penalty; set those in Gradescope itself.")


def _grade(args: argparse.Namespace) -> None:
    # Treat SIGTERM as Ctrl-C, so that it too ends the workers and clears students' code away.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        whole = authoring.opened(args.course)
        course = _for_grading(args, whole)
        grading.grade_class(args, course, [x for x in whole.written if x not in course.written])
    finally:
        signal.signal(signal.SIGTERM, previous)


def _folder(text: str) -> Path:
    if not os.path.isdir(text):
        raise argparse.ArgumentTypeError(
            f"{text} is not a folder; name one that `minirc exercises start` has written"
        )
    return Path(text)
