"""Time `minirc exercises grade` on a made-up class, handed in as Canvas's bulk download.

Of the answers, 60% are right, 30% hold a typical mistake and 10% are untouched. Every fiftieth
student hands in one endless loop. No two files are alike, and every grade is checked afterwards.
"""

import argparse
import csv
import random
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from minirc.course.exercises.catalogue import built_in

NAMES = [
    *("derive_sigmoid", "derive_matmul", "derive_softmax", "derive_layer_norm", "derive_attention"),
    *("derive_gru_step", "write_heads", "write_causal_attention", "write_bidaf", "write_pointer"),
]


def answer(name: str, rng: random.Random) -> tuple[str, bool]:
    """A file's text, and whether it deserves full points."""
    exercise, draw = built_in(name), rng.random()
    if draw < 0.6:
        return exercise.solution, True
    if draw < 0.9:
        return rng.choice(exercise.wrong_answers())[1], False
    return exercise.starter, False


def write_class(path: Path, students: int) -> list[dict[str, bool]]:
    rng, deserved = random.Random(0), []
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for student in range(students):
            answers = {name: answer(name, rng) for name in NAMES}
            if student % 50 == 49:
                answers[rng.choice(NAMES)] = "while True:\n    pass\n", False
            for name, (text, _) in answers.items():
                file = f"student{student:04}_{1000 + student}_{rng.randrange(10**6)}_{name}.py"
                archive.writestr(file, f"{text}\n# by student {student}\n")
            deserved.append({name: right for name, (_, right) in answers.items()})
    return deserved


def main(students: int, folder: Path) -> None:
    download, grades = folder / "submissions.zip", folder / "grades.csv"
    deserved = write_class(download, students)
    command = [sys.executable, "-m", "minirc", "exercises", "grade", str(download), *NAMES]
    start = time.perf_counter()
    subprocess.run([*command, "--out", str(grades)], check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start

    with grades.open(encoding="utf-8-sig", newline="") as file:
        full = [
            {name: float(row[name]) == built_in(name).points for name in NAMES}
            for row in csv.DictReader(file)
        ]
    if full != deserved:
        raise SystemExit("some student got full points for a wrong answer, or not for a right one")
    print(f"{students} students with {len(NAMES)} exercises each: {seconds:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.grading", description=__doc__)
    parser.add_argument("--students", type=int, default=200, metavar="N")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().students, Path(scratch))
