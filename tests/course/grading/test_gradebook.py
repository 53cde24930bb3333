"""Filling in the exports of Canvas and Moodle."""

import csv
from pathlib import Path

import pytest

from tests.support.students import solution, write

FILE = "derive_matmul.py"
FULL, HALF = solution("derive_matmul"), solution("derive_matmul", "grad @ b.T", "-grad @ b.T")
CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Quiz (41),Gradients (42),Current Score
    Points Possible,,,,,5.00,20.00,(read only)
"Doe, Jane",11,0071,jdoe,A,4.00,,80.00
"Ruiz, José",12,0072,jruiz,A,EX,,
"Roe, Al",13,0073,aroe,B,1.50,7.00,30.00
"""
WORKSHEET = """\
Identifier,"Full name","Email address",Status,Grade,"Maximum Grade","Last modified (grade)"
"Participant 11","Jane Doe",jdoe@example.org,Submitted,,10.00,-
"Participant 12","José Ruiz",jruiz@example.org,Submitted,,10.00,-
"""
GERMAN = """\
ID;Vollständiger Name;Status;Bewertung;Bestwertung
Teilnehmer/in11;Jane Doe;Abgegeben;;5,00
Teilnehmer/in12;José Ruiz;Abgegeben;;5,00
"""
REPORT = """\
First name,Last name,ID number,Email address,"Assignment: Gradients (Real)","Course total (Real)"
Jane,Doe,0071,jdoe@example.org,-,-
José,Ruiz,0072,jruiz@example.org,-,-
"""
FROM_CANVAS = {f"doejane_11_1_{FILE}": FULL, f"ruizjose_LATE_12_2_{FILE}": HALF}
FROM_MOODLE = {
    f"Jane Doe_11_assignsubmission_file/{FILE}": FULL,
    f"José Ruiz_12_assignsubmission_file/{FILE}": HALF,
}
FOLDERS = {f"jdoe/{FILE}": FULL, f"Jose Ruiz/{FILE}": HALF}


@pytest.fixture
def filled(tmp_path, totals):
    def rows(files, book, *flags, separator=","):
        write(write(tmp_path, {"export.csv": book}) / "class", files)
        totals("class", "derive_matmul", "--gradebook", "export.csv", *flags)
        with open("grades-gradebook.csv", encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file, delimiter=separator))

    return rows


@pytest.mark.parametrize("files", [FROM_CANVAS, FOLDERS], ids=["download", "folders"])
def test_canvas_gets_one_column_scaled_and_the_rest_as_it_was(filled, files):
    expected = list(csv.reader(CANVAS.splitlines(), skipinitialspace=True))
    expected[2][6], expected[3][6] = "20", "10"
    assert filled(files, CANVAS, "--column", "Gradients") == expected
    notes = Path("grades-summary.txt").read_text("utf-8")
    assert "out of 20, so totals are scaled" in notes
    assert "Roe, Al has no submission" in notes


def test_a_new_column_in_canvas(filled):
    rows = filled(FROM_CANVAS, CANVAS, "--column", "Week 2")
    assert [row[-1] for row in rows] == ["Week 2", "10", "10", "5", ""]


@pytest.mark.parametrize(
    ("book", "separator", "flags", "column", "grades"),
    [
        (WORKSHEET, ",", [], 4, ["10", "5"]),
        (WORKSHEET.encode("cp1252"), ",", [], 4, ["10", "5"]),
        (f"Week 1\n\n{WORKSHEET}\n".replace(",", "\t").encode("utf-16"), "\t", [], 4, ["10", "5"]),
        (GERMAN, ";", ["--column=Bewertung"], 3, ["5", "2,5"]),
        (REPORT, ",", ["--column=Gradients"], 4, ["10", "5"]),
        (REPORT.replace('"Course total (Real)"', "Feedback"), ",", [], 4, ["10", "5"]),
    ],
    ids=["worksheet", "Windows", "titled", "German", "report", "report of one"],
)
def test_moodle(filled, book, separator, flags, column, grades):
    _, *rows = filled(FROM_MOODLE, book, *flags, separator=separator)
    assert [row[column] for row in rows] == grades


def test_a_name_that_two_rows_share_gets_neither(filled):
    rows = filled({f"Jane Doe/{FILE}": FULL}, WORKSHEET.replace("José Ruiz", "Jane Doe"))
    assert [row[4] for row in rows] == ["Grade", "", ""]
    assert "No row of the gradebook is clearly" in Path("grades-summary.txt").read_text("utf-8")


def test_a_formula_in_the_export_stays_text(filled):
    rows = filled(FROM_MOODLE, WORKSHEET.replace("Jane Doe", "=1+1"))
    assert (rows[1][1], rows[1][4], rows[1][6]) == ("'=1+1", "10", "-")


@pytest.mark.parametrize(
    ("book", "message"),
    [
        (CANVAS, "say with --column which to fill in, of 'Quiz (41)', 'Gradients (42)'"),
        (GERMAN, "--column"),
        (WORKSHEET.replace("10.00", '"1,000"'), "cannot tell the most points"),
        (WORKSHEET.replace("Submitted", "Late, by a day"), "more cells than there are columns"),
        ("a,b\n1,2\n", "no export from Canvas or Moodle"),
    ],
)
def test_an_unclear_export_is_refused_before_any_grading(tmp_path, refusal, book, message):
    write(write(tmp_path, {"export.csv": book}) / "class", FROM_MOODLE)
    assert message in refusal("grade", "class", "--out=grades.csv", "--gradebook=export.csv")
    assert not Path("grades.csv").exists()
