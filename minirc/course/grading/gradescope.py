"""The zip that Gradescope takes as an autograder, and `main`, which runs inside it."""

import json
import sys
import zipfile
from importlib.metadata import requires
from pathlib import Path
from typing import Any

import minirc
from minirc.changed_code import HASHES
from minirc.course.exercises import personal
from minirc.course.exercises.assignment import MANIFEST, Assignment
from minirc.course.exercises.scoring import Outcome, graded
from minirc.course.exercises.supervisor import Limits
from minirc.course.grading import classroom, reports, submissions, versions
from minirc.course.grading.identities import spellings
from minirc.files.writing import replacing, write_json

MEGABYTES = 500  # a container has 768 by default, and this process needs some too
SECONDS = 480  # for all exercises together: at 10 minutes, Gradescope gives no points at all
OPENING = """\
#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")"
[ -d source ] || cd ..
[ -f source/exercises.json ] || cd /autograder
"""
SCRIPTS = {
    "setup.sh": OPENING
    + """
# The image's own Python may be too old. uv takes a newer one if there is one, or else fetches it.
python3 -m pip --version || { apt-get update && apt-get install --yes python3-pip; }
python3 -m pip install --quiet --upgrade --target tools uv
UV_PYTHON_INSTALL_DIR="$PWD/python" tools/bin/uv venv --clear --python ">=3.11" environment
environment/bin/python -m ensurepip
environment/bin/python -m pip install --quiet --requirement source/requirements.txt
# The first import of matplotlib lists the fonts, which should not take a student's time.
environment/bin/python -c "import matplotlib.pyplot"
PYTHONPATH=source environment/bin/python -P -c "import minirc.course.grading.gradescope"
""",
    "run_autograder": OPENING
    + """
PYTHONPATH="$PWD/source" exec environment/bin/python -P -m minirc.course.grading.gradescope "$PWD"
""",
}


def write(path: Path, course: Assignment) -> None:
    """It holds the hidden cases with their answers, but no solution of the course's."""
    package = Path(minirc.__file__).parent
    texts = SCRIPTS | {MANIFEST: course.without_solutions().as_json()}
    needed = [line for line in requires("minirc") or () if "extra ==" not in line]
    texts["requirements.txt"] = "\n".join(needed)  # all that a student's `check` had
    with replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for source in sorted(package.rglob("*.py")):
            texts[f"minirc/{source.relative_to(package).as_posix()}"] = source.read_text("utf-8")
        texts["minirc_data/__init__.py"] = ""
        texts["minirc_data/hashes.json"] = HASHES.read_text("utf-8")
        for name, text in texts.items():
            info = zipfile.ZipInfo(name)
            info.create_system = 3  # Unix, whose permissions these are, even if we are on Windows
            info.external_attr = (0o100755 if name in SCRIPTS else 0o100644) << 16
            archive.writestr(info, text, zipfile.ZIP_DEFLATED)


def results(root: Path) -> dict[str, Any]:
    course, metadata = Assignment.load(root / "source"), root / "submission_metadata.json"
    users = json.loads(metadata.read_bytes()).get("users", []) if metadata.exists() else []
    known = [str(user[key]) for user in users for key in ("email", "sid", "name") if user.get(key)]
    submission = submissions.of_one(root / "submission", known[0] if known else "student")
    student = classroom.enrolled(submission, versions.found_in(submission, course), course)
    seconds = min(Limits.seconds, SECONDS / len(course.names))
    classroom.grade_one(student, course, Limits(seconds, MEGABYTES))
    for i, name in enumerate(course.names):
        claim = student.source(name).claim if name in student.versions else ""
        if claim and known and personal.plain(claim) not in spellings(known):
            hint = f"The file was made for the ID {claim!r}. Yours is one of: {', '.join(known)}."
            student.grades[i] = graded(course.exercise(name), [Outcome("wrong", hint)])
    tests = [
        {
            "name": f"{grade.name}: {part.name}",
            "score": part.points if outcome.status == "passed" else 0,
            "max_score": part.points,
            "status": "passed" if outcome.status == "passed" else "failed",
            "output": reports.printable(reports.hint(part, outcome) or outcome.status),
            "output_format": "text",
            "visibility": "after_published" if part.hidden else "visible",
        }
        for grade in student.grades
        for part, outcome in grade.parts
    ]
    others = [f"Not graded: {place}: {reason}" for place, reason in student.unplaced()]
    return {"output": "\n".join(others), "output_format": "text", "tests": tests}


def main(root: Path) -> None:
    out = root / "results" / "results.json"
    write_json(out, {"score": 0, "output": "The grader was stopped before it had finished."})
    write_json(out, results(root))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
