"""The exercises and "Check any backward" on the built site, in Chromium and Firefox."""

import csv
import json
import shutil
import threading
import time
import zipfile

import pytest

from minirc.cli import main
from minirc.course.exercises.catalogue import built_in
from minirc.course.grading.authoring import opened
from tests.support.site import visit
from tests.support.students import UNWRITTEN, edited, solution, solved
from website import SITE
from website.building import run_sphinx
from website.coding import WRONG_ATTENTION, Exercises
from website.in_browser import exercises
from website.lessons import lessons
from website.python import write_python

pytestmark = pytest.mark.site
in_both = pytest.mark.parametrize("new_tab", ["chromium", "firefox"], indirect=True)

LESSON = f"tutorials/{lessons()[0].stem}.html"
LISTED = "exercises.html#derive_sigmoid"  # the same exercise, on a page that loads faster
SIGMOID, STARTER = "[data-name=derive_sigmoid]", built_in("derive_sigmoid").starter


def ready(tab, page=None):
    tab.open(tab.site + page) if page else tab.reload()
    tab.until("$('.cm-editor') || ($('.total') && !location.hash)")
    return tab


def code(tab, editor=SIGMOID):
    """An editor draws only the lines that are near the screen."""
    tab.hover(f"{editor} .cm-editor")
    tab.js("await new Promise((go) => requestAnimationFrame(() => requestAnimationFrame(go)))")
    return "\n".join(tab.texts(f"{editor} .cm-line"))


def finished(tab):
    tab.until("!$('[aria-busy=true]')", seconds=120)
    return tab.settle()


def checked(tab, text, editor=SIGMOID):
    tab.paste(editor, text)
    tab.press("Control+Enter")
    return finished(tab).text(f"{editor} .verdict, #finding .verdict")


def unfolded(tab, name):
    tab.click(f"#{name} summary")
    tab.until(f"$('#{name} .cm-editor')")
    return f"#{name}"


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    """An instructor's folder, and a site that has only the page of its exercises."""
    folder = tmp_path_factory.mktemp("course")
    assert main(["exercises", "new", str(folder / "course"), "softplus"]) == 0
    settings = 'format = 1\nsecret = "a9f3c07be1d24c55"\n[points]\n'
    settings += "derive_sigmoid = 5\nderive_personal = 20\n"
    (folder / "course/course.toml").write_text(settings, "utf-8")
    handout = opened(folder / "course").for_students()
    page = Exercises(handout, write_python(folder / "site", handout)).page([])
    pages = {"README.md": "# Home", "exercises.md": page, "docs/exercises.md": "# Manual"}
    for name, text in pages.items():
        (folder / "source" / name).parent.mkdir(exist_ok=True)
        (folder / "source" / name).write_text(text, "utf-8")
    run_sphinx(folder / "source", folder / "site")
    shutil.copy(folder / "site/README.html", folder / "site/index.html")
    shutil.copy(SITE / "_static/editor.js", folder / "site/_static")
    return folder


@in_both
def test_a_lessons_exercise_is_done_by_keyboard_over_a_slow_network(new_tab):
    go = threading.Event()
    with visit(new_tab, before_sending=lambda path: path.endswith(".wasm") and go.wait(60)) as tab:
        ready(tab, LESSON).focus(f"{SIGMOID} .cm-content")
        tab.press("Control+End", *"x=1/2", "Escape", "Tab")
        assert tab.js("document.activeElement.textContent") == "Check"
        assert not [path for path in tab.asked if "/python/" in path]
        tab.press("Enter")
        tab.until(f"0.1 < $('{SIGMOID} progress').value && $('{SIGMOID} progress').value < 1")
        assert " MB" in tab.text(f"{SIGMOID} .wait")
        assert code(tab) == f"{STARTER}x=1/2"

        wrong = edited(STARTER, UNWRITTEN, "print('<b>', 6 * 7)\n        return grad * y * (1 + y)")
        tab.paste(SIGMOID, wrong)  # while the check of the older text waits
        go.set()
        assert finished(tab).text(f"{SIGMOID} .verdict").startswith("Before your last change")
        assert not tab.texts(".cm-faulty")

        assert checked(tab, wrong) == "Wrong"
        native = exercises.check("derive_sigmoid", wrong, "")
        assert tab.text(f"{SIGMOID} .hint") == native["hint"]
        assert tab.text(f"{SIGMOID} .printed").startswith("<b> 42")
        assert code(tab) == wrong
        assert tab.texts(".cm-faulty") == ["        return grad * y * (1 + y)"]
        assert "(1 - y)" not in tab.js(f"$('{SIGMOID} .result').innerText")  # the repair is folded

        tab.paste(SIGMOID, "import itertools\nsum(itertools.count())")  # a loop with no line in it
        tab.press("Escape", "Tab", "Enter", "Tab")
        time.sleep(0.5)
        assert tab.js("document.activeElement.textContent") == "Stop"
        tab.press("Enter")
        assert tab.settle().text(f"{SIGMOID} .verdict") == "Stopped."
        assert tab.js("document.activeElement.textContent") == "Check"
        assert checked(tab, solution("derive_sigmoid")) == "Passed: 10 of 10 points"

        assert ready(tab, "exercises.html").text("#derive_sigmoid .state") == "passed"
        assert tab.text(".total").startswith("1 of ")


@in_both
def test_work_survives_a_reload_a_second_tab_and_starting_afresh(new_tab, tab):
    ready(tab, LISTED).paste(SIGMOID, "first")
    tab.press("!")
    assert code(ready(tab)) == "first!"

    other = new_tab(beside=tab)
    other.site = tab.site
    assert code(ready(other, LESSON)) == "first!"
    other.paste(SIGMOID, "second")
    other.close()
    tab.activate()
    tab.hover(SIGMOID)
    tab.until(f"$('{SIGMOID} .cm-content').textContent === 'second'")

    tab.click(f"{SIGMOID} .afresh")
    assert code(ready(tab)) == STARTER
    tab.paste(SIGMOID, "third")
    for expected in ("second", "third"):
        tab.click(f"{SIGMOID} .back")
        assert code(tab) == expected
    assert not tab.visible(".unkept, .changed")


@in_both
@pytest.mark.parametrize(
    "refusal",
    [
        "IDBFactory.prototype.open = () => { throw new DOMException('', 'SecurityError') }",
        "IDBTransaction.prototype.commit = IDBTransaction.prototype.abort",
    ],
    ids=["blocked", "full"],
)
def test_a_browser_that_refuses_to_store_the_work_is_reported(tab, refusal):
    tab.before_scripts(refusal)
    ready(tab, LISTED).paste(SIGMOID, "mine")
    tab.until(f"$('{SIGMOID} .unkept').checkVisibility()")
    assert "refuses to store" in tab.text(".unkept")
    assert code(tab) == "mine"


@in_both
def test_a_course_is_done_downloaded_graded_and_opened_again(new_tab, course, tmp_path):
    with visit(new_tab) as tab:
        ready(tab, LISTED).paste(SIGMOID, solution("derive_sigmoid"))
        tab.settle().server.folder = course / "site"  # a new build, at the same address
        tab.server.missing = ("packages.zip",)
        ready(tab).enter("#student", "Ada Lovelace")
        tab.click("#use-id")
        assert "Python could not start" in finished(tab).text("#said")
        tab.server.missing = ()
        tab.click("#use-id")
        assert "Ada Lovelace" in finished(tab).text("#said")

        starter = opened(course / "course").for_student("Ada Lovelace").exercise("derive_personal")
        personal = solved(starter.starter)
        assert code(tab, unfolded(tab, "derive_personal")) == starter.starter
        assert checked(tab, personal, "#derive_personal") == "Passed: 20 of 20 points"
        own = (course / "course/softplus.py").read_text("utf-8").split("# BEGIN CASES")[0]
        assert checked(tab, own, unfolded(tab, "softplus")).startswith("Passed")
        assert tab.text("#derive_sigmoid .state") == "not checked yet"
        assert tab.text(".total").startswith("2 of 3 passed")
        content = tab.download("#download")
    (tmp_path / "class").mkdir()
    (handed_in := tmp_path / "class" / tab.downloaded).write_bytes(content)

    flags = ["--from", str(course / "course"), "--out", str(tmp_path / "grades.csv")]
    assert main(["exercises", "grade", str(tmp_path / "class"), *flags]) == 0
    [row] = csv.DictReader((tmp_path / "grades.csv").read_text("utf-8-sig").splitlines())
    assert (row["student"], row["derive_sigmoid"], row["total"]) == ("Ada-Lovelace", "5", "35")
    with zipfile.ZipFile(handed_in) as archive:
        assert archive.read("derive_personal.py").decode() == personal

    with visit(new_tab, folder=course / "site") as tab:  # another port, so nothing is stored
        ready(tab, LISTED).paste(SIGMOID, "begun here")
        tab.upload("#file", handed_in)
        tab.until("$('#said').textContent.includes('has your work')", seconds=120)
        assert tab.js("$('#student').value") == "Ada Lovelace"
        assert code(tab, unfolded(tab, "derive_personal")) == personal
        assert code(tab) == solution("derive_sigmoid")
        assert not tab.texts(".verdict")  # opening a file runs none of it
        tab.click(f"{SIGMOID} .back")
        assert code(tab) == "begun here"


def test_work_on_a_task_that_a_new_build_has_changed_is_kept_with_a_notice(tab, tmp_path):
    ready(tab, LESSON).paste(SIGMOID, "mine")
    tab.settle().server.folder = shutil.copytree(SITE, tmp_path / "site")
    version = json.loads(tab.text("#data"))["exercises"][0]["version"]
    page = tmp_path / "site" / LESSON
    page.write_text(edited(page.read_text("utf-8"), version, "newer"), "utf-8")
    assert code(ready(tab)) == "mine"
    assert tab.each(".changed", "e.checkVisibility()") == [True, False, False]


@in_both
def test_any_backward_is_checked_and_its_faulty_line_is_marked(tab):
    ready(tab, "backward.html")
    assert code(tab, "#code") == WRONG_ATTENTION
    assert ["axis=0" in line for line in tab.texts(".cm-faulty")] == [True]
    assert not tab.visible("pre.repair")
    assert "axis=" in tab.text("pre.repair")
    assert not [path for path in tab.asked if "/python/" in path]

    right = edited(WRONG_ATTENTION, "axis=0", "axis=1")
    assert checked(tab, right, "#code") == "The gradients agree"
    assert not tab.texts(".cm-faulty")
    assert checked(tab, edited(right, "keys * scale", "keys"), "#code") == "The check failed"
    assert tab.texts("#code .cm-faulty") == ["        d_queries = d_scores @ keys"]
    assert checked(tab, "normal(3, 4), oops", "#inputs") == "The code cannot be checked"
    assert tab.texts(".cm-faulty") == tab.texts("#inputs .cm-line")
    assert code(ready(tab), "#inputs") == "normal(3, 4), oops"
