"""A class, as a folder or zip that came from a person, from Canvas or from Moodle."""

import os
import zipfile
from pathlib import Path

import pytest

from minirc.course.exercises import personal
from minirc.course.exercises.catalogue import built_in
from tests.support.notebooks import AS_LEFT, saved
from tests.support.students import solution, solved, write, zipped

NAME, FILE = "derive_sigmoid", "derive_sigmoid.py"
RIGHT, WRONG, STARTER = solution(NAME), solution(NAME, "grad * y", "y"), built_in(NAME).starter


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
    expected = {"bob": 0, "cy": 10, "dee": 10, "eve": 10, "fay": 0, "gus": "held", "Zoë": 10}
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
    text = saved(cells)
    files = {"ada/lesson.ipynb": text, "bob.ipynb": text, "cy/cut.ipynb": text[:99]}
    found = totals(write(tmp_path / "class", files), NAME, "derive_matmul")
    assert found == {"ada": 20, "bob": 20, "cy": "held"}
    assert "cy/cut.ipynb: it is not a complete notebook" in summary()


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
    assert totals("in/class.zip", NAME) == {"ada": 10} | dict.fromkeys(
        ["bob", "cy", "dee", "eve"], "held"
    )
    assert not list(tmp_path.rglob("*.py"))
    assert summary().count("its path leads out of the zip") == 2
    assert summary().count("it is in no student's folder") == 2
    for reason in ("larger than the 1 MB", "inside 3 nested zips", "not a complete zip"):
        assert reason in summary()


def test_a_zip_whose_names_are_unmarked_utf8(tmp_path, totals):
    content = zipped({f"Zo??/{FILE}": RIGHT}).replace(b"Zo??", "Zoë".encode())
    assert not zipfile.ZipFile(write(tmp_path, {"c.zip": content}) / "c.zip").filelist[0].flag_bits
    assert totals("c.zip", NAME) == {"Zoë": 10}


@pytest.mark.skipif(os.name == "nt", reason="links need special rights")
def test_a_link_to_another_students_file_is_listed(tmp_path, totals):
    write(tmp_path / "class", {f"ada/{FILE}": RIGHT, "bob/README.md": ""})
    Path(f"class/bob/{FILE}").symlink_to(f"../ada/{FILE}")
    assert totals("class", NAME) == {"ada": 10, "bob": "held"}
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
    assert found == {"ada": 10, "cy": 0, "dee": 10} | dict.fromkeys(["bob", "eve", "fay"], "held")
    assert "bob: a file was made for the ID 'Ada', which belongs to ada" in summary()
    assert "dee: a file was made for the ID 's123', which matches no name" in summary()


def test_two_students_with_one_students_files_are_held_until_one_is_released(totals, refusal):
    files = {
        FILE: RIGHT,
        "debug_personal.py": solved(personal.generated("debug_personal", "", "s9").starter),
    }
    for name in ("ada", "bob"):
        write(Path("class", name), files)
    arguments = "class", NAME, "debug_personal"
    totals(*arguments)
    assert Path("grades.csv").read_text("utf-8").split()[1:] == [
        "ada,held,held,held",
        "bob,held,held,held",
    ]
    assert (
        Path("grades-feedback/ada.txt").read_text("utf-8")
        == "ada: the grade is held for the instructor.\n"
    )
    assert totals(*arguments, "--release", "ada") == {"ada": 20, "bob": "held"}
    assert "held: 'ada', 'bob'" in refusal("grade", *arguments, "--out=g.csv", "--release=Ada L")


def test_identical_answers_are_listed_unless_they_are_short(tmp_path, totals):
    long = solution("derive_attention")
    texts = {
        "ada": long,
        "bob": f"# mine\n{long}".replace(" @ ", "@"),
        "cy": long.replace("grad_", "d"),
    }
    for name, text in texts.items():
        write(tmp_path / "class" / name, {"derive_attention.py": text, FILE: RIGHT})
    assert totals("class", NAME, "derive_attention") == dict.fromkeys(texts, 20)
    listed = summary().partition("Identical answers")[2].splitlines()[1:]
    assert listed == ["  ada, bob: derive_attention"]


@pytest.mark.parametrize("handed_in", ["folder", "zip"])
def test_the_newer_version_counts_if_the_times_tell_and_else_the_better(
    tmp_path, totals, handed_in
):
    copy = "derive_sigmoid (1).py"
    files = {  # with the minute at which each was saved
        "new is right": {copy: (WRONG, 0), FILE: (RIGHT, 30)},
        "new is wrong": {copy: (WRONG, 30), FILE: (RIGHT, 0)},
        "new is untouched": {copy: (STARTER, 30), FILE: (RIGHT, 0)},
        "new is a backup": {"derive_sigmoid_old.py": (WRONG, 30), FILE: (RIGHT, 0)},
        "tie": {copy: (WRONG, 1), FILE: (RIGHT, 0)},
        "other tie": {copy: (RIGHT, 0), FILE: (WRONG, 1)},
    }
    with zipfile.ZipFile("zip", "w") as archive:
        for student, versions in files.items():
            for name, (text, minute) in versions.items():
                path = write(tmp_path / "folder" / student, {name: text}) / name
                os.utime(path, (1e9, 1e9 + 60 * minute))
                archive.write(path, f"{student}/{name}")
    assert totals(handed_in, NAME) == dict.fromkeys(files, 10) | {"new is wrong": 0}
    assert f"tie/{copy}: tie/{FILE} was graded instead" in summary()


def test_canvas_tells_the_newer_version_only_if_it_was_sent_again(tmp_path, totals):
    files = {
        f"ada_1_50_{FILE}": RIGHT,
        "ada_1_51_derive_sigmoid (1).py": WRONG,
        f"bob_2_52_{FILE}": RIGHT,
        "bob_2_90_derive_sigmoid-1.py": WRONG,
    }
    assert totals(write(tmp_path / "class", files), NAME) == {"ada": 10, "bob": 0}


def test_late_work_is_marked(tmp_path, totals):
    names = ["ada_LATE_1_5", "late_2_6", "LATE_anon_Ab3xZ_7", "slate_3_8"]
    totals(write(tmp_path / "class", {f"{name}_{FILE}": RIGHT for name in names}), NAME)
    assert Path("grades.csv").read_text("utf-8").split() == [
        "student,derive_sigmoid,total,late",
        "ada,10,10,late",
        "anon_Ab3xZ,10,10,late",
        "late,10,10,",
        "slate,10,10,",
    ]


def test_an_export_from_gradescope_has_names_and_ids(handed_in, totals):
    index = """\
---
submission_71:
  :submitters:
  - :name: Zoë Example
    :sid: '007'
    :email: zoe@example.org
  :created_at: 2026-01-01 10:00:00.000000000 Z
submission_72:
  :submitters:
  - :name: Al Roe
    :sid:
  - :name: Jane Doe
"""
    mine = solved(personal.generated("debug_personal", "", "007").starter)
    files = {"submission_71/debug_personal.py": mine, f"submission_72/{FILE}": WRONG}
    found = totals(handed_in(files | {"submission_metadata.yml": index}), NAME, "debug_personal")
    assert found == {"Zoë Example": 10, "Al Roe": 0, "Jane Doe": 0}
    assert "verified" not in summary()
    assert "not graded" not in summary()


def test_notebooks_as_students_leave_them(tmp_path, totals):
    files = {f"{name}/lesson.ipynb": saved(cells) for name, cells in AS_LEFT.items()}
    files["script/lesson.py"] = "\n# %%\n".join(AS_LEFT["a helper in an earlier cell"])
    assert totals(write(tmp_path / "class", files), NAME) == dict.fromkeys([*AS_LEFT, "script"], 10)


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
    assert "nor a complete zip" in refusal("grade", "cut.zip", "--out=g.csv")
    assert "there is no nowhere" in refusal("grade", "nowhere", "--out=g.csv")
    assert "such as g.csv" in refusal("grade", "one", "--out=g.xlsx")
    write(tmp_path, {"g.csv": "Student"})
    assert "also an input" in refusal("grade", "one", "--out=g.csv", "--gradebook=g.csv")
