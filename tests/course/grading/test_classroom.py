"""A class, as a folder or zip that came from a person, from Canvas or from Moodle."""

import json
import os
import zipfile
from pathlib import Path

import pytest

from minirc.course.exercises import personal
from minirc.course.exercises.catalogue import EXERCISES
from tests.support.students import solution, solved, write, zipped

NAME, FILE = "derive_sigmoid", "derive_sigmoid.py"
RIGHT, WRONG, STARTER = solution(NAME), solution(NAME, "grad * y", "y"), EXERCISES[NAME].starter


def summary():
    return Path("grades-summary.txt").read_text("utf-8")


@pytest.fixture(params=["folder", "zip", "zipped folder"])
def handed_in(request, tmp_path):
    def source(files):
        if request.param == "folder":
            return write(tmp_path / "class", files)
        above = "week 1/" if request.param == "zipped folder" else ""
        litter = {f"__MACOSX/{above}._{name}": b"\0\5\26\7" for name in files}
        content = zipped({above + name: text for name, text in files.items()} | litter)
        return write(tmp_path, {"class.zip": content}) / "class.zip"

    return source


def test_a_folder_a_student(handed_in, totals):
    files = {
        f"Zoë/{FILE}": RIGHT.encode("utf-16"),
        f"bob/homework/week 1/{FILE}": WRONG,
        "bob/.DS_Store": b"\0",
        f"cy/{FILE}": STARTER,
        "cy/derive_sigmoid (1).py": RIGHT,
        "dee/Derive-Sigmoid final.PY": RIGHT.encode("cp1252", "replace"),
        "eve/work.zip": zipped({f"work/{FILE}": RIGHT}),
        "fay/answers.pdf": b"%PDF-",
        "gus/sigmoid.py": RIGHT,
        "marks.txt": "",
    }
    expected = {"bob": 0, "cy": 10, "dee": 10, "eve": 10, "fay": 0, "gus": 0, "Zoë": 10}
    assert totals(handed_in(files), NAME) == expected
    listed = summary().partition("Files that were not graded:\n")[2].splitlines()
    assert [line.strip().removeprefix("week 1/").partition(": ")[0] for line in listed] == [
        "marks.txt",
        f"cy/{FILE}",
        "fay/answers.pdf",
        "gus/sigmoid.py",
    ]


def test_a_download_from_canvas(handed_in, totals):
    files = {
        f"doejane_11_501_{FILE}": WRONG,
        "doejane_11_777_derive_sigmoid-1.py": RIGHT,
        f"doejane_12_502_{FILE}": WRONG,
        "o'neilpat_LATE_13_503_derive_sigmoid (1)-2.py": RIGHT,
        "lin_14_504_work.zip": zipped({f"a/b/{FILE}": RIGHT}),
        "roe_15_text.html": "<p>Sorry</p>",
        f"anon_Ab3xZ_505_{FILE}": RIGHT,
    }
    expected = {"doejane (11)": 10, "doejane (12)": 0, "o'neilpat": 10, "lin": 10, "roe": 0}
    assert totals(handed_in(files), NAME) == expected | {"anon_Ab3xZ": 10}


@pytest.mark.parametrize("joint", ["/", "_/", "_"])
def test_a_download_from_moodle(handed_in, totals, joint):
    files = {
        f"José Ruiz_7_assignsubmission_file{joint}{FILE}": RIGHT,
        f"José Ruiz_7_assignsubmission_onlinetext{joint}onlinetext.html": "<p>Hello</p>",
        f"李 明_8_assignsubmission_file{joint}{FILE}": WRONG,
    }
    assert totals(handed_in(files), NAME) == {"José Ruiz": 10, "李 明": 0}


def test_a_notebook_is_graded_cell_by_cell(tmp_path, totals):
    cells = [
        "!pip list",
        f"{RIGHT.replace('import numpy as np', '')}\nexercises.check('{NAME}')",
        f'{solution("derive_matmul")}\ncheck("derive_matmul")',
    ]
    text = json.dumps({"cells": [{"cell_type": "code", "source": [cell]} for cell in cells]})
    files = {"ada/lesson.ipynb": text, "bob.ipynb": text, "cy/cut.ipynb": text[:99]}
    found = totals(write(tmp_path / "class", files), NAME, "derive_matmul")
    assert found == {"ada": 20, "bob": 20, "cy": 0}
    assert "cy/cut.ipynb: it is not a whole notebook" in summary()


def test_grades_feedback_and_summary(tmp_path, totals):
    files = {f"{name}/{FILE}": WRONG for name in ("ada", "bob")} | {
        f"cy/{FILE}": solution(NAME, "y * (1 - y)", "slope(y)") + "from tools.d import slope",
        "cy/tools/d.py": "def slope(y): return y - y * y",
        "cy/derive_matmul.py": solution("derive_matmul", "b.T", "b.T * 2"),
    }
    totals(write(tmp_path / "class", files), NAME, "derive_matmul")
    assert Path("grades.csv").read_text("utf-8").splitlines() == [
        "student,derive_sigmoid,derive_matmul,total",
        "ada,0,0,0",
        "bob,0,0,0",
        "cy,10,5,15",
    ]
    assert "students:\n    2  derive_sigmoid: upstream gradient left out\n    1  " in summary()
    feedback = Path("grades-feedback/cy.txt").read_text("utf-8")
    assert feedback.startswith("cy: 15 of 20 points\n")
    assert "the gradient of a: 0 of 5" in feedback
    assert "The gradient is 2 times the true one" in feedback


def test_grading_again_does_not_take_its_own_output_for_a_student(tmp_path, totals):
    write(tmp_path, {f"ada/{FILE}": RIGHT, f"bob/{FILE}": WRONG})
    assert totals(".", NAME) == totals(".", NAME) == {"ada": 10, "bob": 0}


def test_names_stay_text_in_a_spreadsheet(tmp_path, totals):
    names = ["=1+1", "@SUM(A1)", "-2+3", "007", "1-2", "1234", 'a,"b"', "CON"]
    write(tmp_path, {"class.zip": zipped({f"{name}/{FILE}": STARTER for name in names})})
    assert set(totals("class.zip", NAME)) == {*(f"'{name}" for name in names[:5]), *names[5:]}
    assert len(os.listdir("grades-feedback")) == len(names)


def test_a_zip_writes_nowhere_and_unpacks_within_limits(tmp_path, totals):
    deep = RIGHT
    for _ in range(5):
        deep = zipped({"again.zip": deep})
    files = {
        f"ada/{FILE}": RIGHT,
        f"../{FILE}": RIGHT,
        f"{tmp_path.as_posix()}/absolute.py": RIGHT,
        "bob/work.zip": zipped({"../../escaped.py": RIGHT, f"..\\{FILE}": RIGHT}),
        f"cy/{FILE}": "#" * 5_000_000,
        "dee/deep.zip": deep,
        "eve/cut.zip": zipped({FILE: RIGHT})[:200],
    }
    write(tmp_path, {"in/class.zip": zipped(files)})
    assert totals("in/class.zip", NAME) == {"ada": 10, "bob": 0, "cy": 0, "dee": 0, "eve": 0}
    assert not list(tmp_path.rglob("*.py"))
    assert summary().count("its path leads out of the zip") == 2
    assert summary().count("it is in no student's folder") == 2
    for reason in ("larger than the 1 MB", "within 3 zips", "not a whole zip"):
        assert reason in summary()


def test_a_zip_whose_names_are_unmarked_utf8(tmp_path, totals):
    content = zipped({f"Zo??/{FILE}": RIGHT}).replace(b"Zo??", "Zoë".encode())
    assert not zipfile.ZipFile(write(tmp_path, {"c.zip": content}) / "c.zip").filelist[0].flag_bits
    assert totals("c.zip", NAME) == {"Zoë": 10}


@pytest.mark.skipif(os.name == "nt", reason="links need special rights")
def test_a_link_to_another_students_file_is_listed(tmp_path, totals):
    write(tmp_path / "class", {f"ada/{FILE}": RIGHT, "bob/README.md": ""})
    Path(f"class/bob/{FILE}").symlink_to(f"../ada/{FILE}")
    assert totals("class", NAME) == {"ada": 10, "bob": 0}
    assert "it is a link" in summary()


def test_a_personal_answer_counts_only_for_its_author(tmp_path, totals):
    def answer(student):
        return solved(personal.generated("derive_personal", "", student).starter)

    texts = {
        "ada": answer("Ada"),
        "bob": answer("Ada"),
        "cy": answer("Ada").replace("student: Ada", "student: cy"),
        "dee": answer("s123"),
        "eve": answer("s9"),
        "fay": answer("s9"),
    }
    write(tmp_path / "class", {f"{name}/derive_personal.py": x for name, x in texts.items()})
    found = totals("class", "derive_personal")
    assert found == {"ada": 10, "bob": 0, "cy": 0, "dee": 10, "eve": 0, "fay": 0}
    assert "bob: The file was made for the ID 'Ada', which is another student's" in summary()
    assert "dee: The file was made for the ID 's123', which nobody else uses" in summary()


@pytest.mark.slow
def test_one_students_crash_loop_or_memory_hog_costs_nobody_else(tmp_path, totals):
    troubles = {
        "crash": "import os; os.kill(os.getpid(), 9)",
        "exit": "import sys; sys.exit()",
        "hog": "kept = []\nwhile True: kept.append(b'x' * 10**7)",
        "loop": "while True: print('still here')",
        "patch": f"{WRONG}\nnp.exp = None",
        "well": RIGHT,
    }
    for name, text in troubles.items():
        write(
            tmp_path / "class" / name, {FILE: text, "derive_matmul.py": solution("derive_matmul")}
        )
    found = totals("class", NAME, "derive_matmul", "--timeout=4", "--memory=200", "--jobs=2")
    assert found == dict.fromkeys(troubles, 10) | {"well": 20}
    for cause in ("Python stopped", "out of memory", "out of time"):
        assert f"1  derive_sigmoid: {cause}" in summary()


def test_what_is_no_class_is_refused(tmp_path, refusal):
    write(tmp_path, {f"one/{FILE}": RIGHT, "cut.zip": zipped({FILE: RIGHT})[:200]})
    assert "use `minirc exercises check`" in refusal("grade", "one", "--out=g.csv")
    assert "nor a whole zip" in refusal("grade", "cut.zip", "--out=g.csv")
    assert "there is no nowhere" in refusal("grade", "nowhere", "--out=g.csv")
    assert "such as g.csv" in refusal("grade", "one", "--out=g.xlsx")
    write(tmp_path, {"g.csv": "Student"})
    assert "also an input" in refusal("grade", "one", "--out=g.csv", "--gradebook=g.csv")
