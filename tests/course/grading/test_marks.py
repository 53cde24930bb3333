"""Written marks from a spreadsheet, and the penalty for late work."""

import csv
from pathlib import Path

import pytest

from minirc.cli import main
from tests.support.students import solution, write

FILE = "derive_matmul.py"
FULL, HALF = solution("derive_matmul"), solution("derive_matmul", "grad @ b.T", "-grad @ b.T")
SETTINGS = """\
format = 2
secret = "ours"
[points]
derive_matmul = 60
[written]
report = 40
[weeks]
with = ["derive_matmul", "report"]
without = ["derive_matmul"]
"""
CANVAS = """\
Student,ID,Section,Gradients (42),Final Grade
    Points Possible,,,100.00,(read only)
"Doe, Jane",11,A,,
"Ruiz, José",12,A,,
"""
MARKS = "student,report\nJane Doe,25\nJosé Ruiz,37.5\n"
GRADE = "class", "--from", "course"
WITH_MARKS = *GRADE, "--marks", "marks.csv"


@pytest.fixture(autouse=True)
def _a_class(tmp_path):
    files = {f"class/doejane_11_1_{FILE}": FULL, f"class/ruizjose_LATE_12_2_{FILE}": HALF}
    write(tmp_path, files | {"course/course.toml": SETTINGS, "export.csv": CANVAS})


def having(marks, late=""):
    write(Path(), {"marks.csv": marks, "course/course.toml": f"{SETTINGS}[late]\n{late}"})


def text(name):
    return Path(name).read_text("utf-8-sig")


def uploaded():
    return [row[3] for row in csv.reader(text("grades-gradebook.csv").splitlines())][2:]


def test_the_gradebook_gets_both_kinds_of_points(totals):
    having(MARKS)
    assert totals(*WITH_MARKS, "--gradebook", "export.csv") == {"doejane": 85, "ruizjose": 67.5}
    assert uploaded() == ["85", "67.5"]
    assert text("grades-feedback/doejane.txt").startswith(
        "doejane: 85 of 100 points\n\nreport: 25 of 40"
    )


def test_full_automatic_points_alone_are_not_a_grade(totals):
    assert set(totals(*GRADE, "--gradebook", "export.csv").values()) == {"held"}
    assert uploaded() == ["", ""]
    assert "doejane,60,held,held" in text("grades.csv")
    assert "--marks FILE" in text("grades-summary.txt")


@pytest.mark.parametrize(
    "rows",
    ["", "Jane Doe,\n", "Jane Do,25\n", "Jane Doe,25\nJane Doe,30\n"],
    ids=["no row", "no mark", "misspelt", "two rows"],
)
def test_a_student_with_no_clear_mark_is_held_even_if_released(totals, rows):
    having(f"student,report\n{rows}José Ruiz,0\n")
    assert totals(*WITH_MARKS, "--release", "doejane") == {"doejane": "held", "ruizjose": 30}
    assert ("fit no one submission" in text("grades-summary.txt")) == ("25" in rows)


@pytest.mark.parametrize(
    "marks",
    [
        "Week 3\n\nName;Report (out of 40);Comment\nDOE, Jane;25;good\nJose Ruiz;37,5;\n",
        "Surname\tFirst name\tReport / 40\nDoe\tJane\t25/40\nRuiz\tJosé\t37.5\n".encode("utf-16"),
        CANVAS.replace("Gradients", "Report")
        .replace("11,A,", "11,A,25")
        .replace("12,A,", "12,A,37.50"),
    ],
)
def test_the_spreadsheet_may_be_as_people_save_it(totals, marks):
    having(marks)
    assert totals(*WITH_MARKS) == {"doejane": 85, "ruizjose": 67.5}


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        (MARKS.replace("25", "45"), "Jane Doe has '45' for report; write a number from 0 to 40"),
        (MARKS.replace("25", "8/10"), "has '8/10'"),
        (MARKS.replace("25", "80%"), "has '80%'"),
        (MARKS.replace("report", "essay"), "needs a row of titles: student, report"),
        (MARKS.replace("report", "report (%)"), "needs a row of titles: student, report"),
        (MARKS.replace("report", "report / 10"), "needs a row of titles: student, report"),
        (MARKS.replace("student", "who"), "needs a row of titles: student, report"),
    ],
)
def test_a_mark_that_is_unclear_is_refused_before_the_grading(refusal, marks, message):
    having(marks)
    assert message in refusal("grade", *WITH_MARKS, "--out", "grades.csv")
    assert "also an input" in refusal("grade", *WITH_MARKS, "--out", "marks.csv")
    assert text("marks.csv") == marks


def test_a_week_has_its_own_written_parts(totals):
    having(MARKS)
    assert totals("class", "with", *WITH_MARKS[1:])["doejane"] == 85
    assert totals("class", "without", *GRADE[1:])["doejane"] == 60
    assert "report is not counted" in text("grades-summary.txt")


def test_a_team_has_one_mark(totals):
    book = (
        "Identifier,Full name,Group,Grade,Maximum Grade\n"
        "Participant 1,Al Roe,Owls,,100\nParticipant 2,Bo Poe,Owls,,100\n"
    )
    write(Path(), {f"teams/Owls_7_assignsubmission_file/{FILE}": FULL, "export.csv": book})
    for rows, total in {"Owls,30": 90, "Al Roe,30": 90, "Al Roe,30\nBo Poe,20": "held"}.items():
        having(f"name,report\n{rows}")
        found = totals("teams", *WITH_MARKS[1:], "--gradebook", "export.csv")
        assert found == {"Al Roe": total, "Bo Poe": total}


@pytest.mark.parametrize(
    ("late", "days", "jane", "jose"),
    [
        ("percent = 20", ("", ""), 100, 40),
        ("percent = 20", (1, 0), 80, 50),
        ("percent_per_day = 10", ("", ""), 100, "held"),
        ("percent_per_day = 10", ("", 3), 100, 35),
        ("percent = 20\npercent_per_day = 10", (30, 1), 0, 35),
    ],
)
def test_late_work_loses_what_the_course_declares(totals, late, days, jane, jose):
    having("student,report,Days late\nJane Doe,40,{}\nJosé Ruiz,20,{}".format(*days), late)
    assert totals(*WITH_MARKS) == {"doejane": jane, "ruizjose": jose}


def test_students_are_told_before_and_after(totals, capsys):
    having(MARKS, "percent = 20")
    terms = "Your instructor marks “report”, out of 40 points. Late work loses 20% of its points."
    main(["exercises", "publish", "course", "--out", "copy"])
    main(["exercises", "start", "work", "--from", "copy"])
    main(["exercises", "check", "work"])
    assert capsys.readouterr().out.count(terms) == 2
    assert terms in text("copy/README.md")
    totals(*WITH_MARKS)
    assert "54 of 100 points\nLate: 20% is taken off 67.5" in text("grades-feedback/ruizjose.txt")


@pytest.mark.parametrize("title", ["Final Grade", "Week 3 Final Score"])
def test_a_column_that_canvas_would_ignore_is_refused(refusal, title):
    flags = "--gradebook", "export.csv", "--column", title
    assert "Canvas ignores a column" in refusal("grade", *GRADE, "--out", "grades.csv", *flags)


@pytest.mark.parametrize("title", ["Days late (max 5)", "late days [0 = on time]"])
def test_the_title_of_the_days_may_have_a_remark(totals, title):
    having(f"student,report,{title}\nJane Doe,40,1\nJosé Ruiz,20,0", "percent = 20")
    assert totals(*WITH_MARKS) == {"doejane": 80, "ruizjose": 50}


def test_two_columns_of_days_are_refused(refusal):
    having("student,report,days late (quiz),days late\nJane Doe,40,1,0", "percent = 20")
    assert "several columns" in refusal("grade", *WITH_MARKS, "--out", "grades.csv")


def test_a_late_resubmission_is_late_beside_the_download_that_was_on_time(totals):
    having("student,report\nJane Doe,40\nJosé Ruiz,20", "percent = 20")
    write(Path("class"), {"ruizjose_12_1_derive_matmul.py": HALF})
    assert totals(*WITH_MARKS) == {"doejane": 100, "ruizjose": 40}
