"""Grading that is paused, stopped or starved gives the grades that it would have given."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from minirc.cli import main
from minirc.course.exercises import supervisor
from minirc.course.grading import classroom
from tests.support.students import solution, write

NAME, FILE = "derive_sigmoid", "derive_sigmoid.py"
RIGHT, WRONG = solution(NAME), solution(NAME, "grad * y", "y")
COMMAND = ["exercises", "grade", "class", NAME, "--out=grades.csv", "--jobs=1"]
with_signals = pytest.mark.skipif(os.name == "nt", reason="Windows has no such signals")


def test_grading_goes_on_from_where_it_was_stopped(monkeypatch, totals, capsys):
    write(Path("class"), {f"{name}/{FILE}": WRONG for name in ("ada", "bob", "cy")})
    graded, grade_one = [], classroom.grade_one

    def stopping_once(student, *rest):
        graded.append(student.submission.label)
        if len(graded) == 3:
            raise KeyboardInterrupt
        return grade_one(student, *rest)

    monkeypatch.setattr(classroom, "grade_one", stopping_once)
    assert main(COMMAND) == 130
    assert "Stopped, with 2 of 3 students graded" in capsys.readouterr().err
    with open("grades-progress.jsonl", "a", encoding="utf-8") as file:
        file.write('\n{"format": 1, "ke')
    write(Path("class"), {f"bob/{FILE}": RIGHT})
    assert totals("class", NAME) == {"ada": 0, "bob": 10, "cy": 0}
    assert graded[3:] == ["bob", "cy"]
    ada, cy = (Path(f"grades-feedback/{name}.txt").read_text("utf-8") for name in ("ada", "cy"))
    assert ada.replace("ada", "cy") == cy
    assert not Path("grades-progress.jsonl").exists()


@pytest.fixture
def running(tmp_path):
    """The command, and the worker, once that has reached the `code` in Bob's file."""
    started = []

    def start(code, *flags):
        mark = tmp_path / "pid"
        text = f"import os, time\nopen({str(mark)!r}, 'w').write(str(os.getpid()))\n{code}\n{RIGHT}"
        write(tmp_path, {f"class/ada/{FILE}": RIGHT, f"class/bob/{FILE}": text, "temp/kept": ""})
        environment = os.environ | {"TMPDIR": str(tmp_path / "temp")}
        command = [sys.executable, "-m", "minirc", *COMMAND, *flags]
        started.append(process := subprocess.Popen(command, env=environment))
        while not (mark.exists() and mark.read_text("utf-8")):
            assert process.poll() is None
            time.sleep(0.02)
        return process, psutil.Process(int(mark.read_text("utf-8")))

    yield start
    for process in started:
        process.kill()
        process.wait()


@with_signals
@pytest.mark.slow
def test_sigterm_leaves_no_code_and_no_worker_and_keeps_the_finished(running):
    process, worker = running("while True: pass")
    process.terminate()
    assert process.wait() == 130
    assert not worker.is_running()
    assert os.listdir("temp") == ["kept"]
    assert len(Path("grades-progress.jsonl").read_text("utf-8").strip().splitlines()) == 1


@with_signals
@pytest.mark.slow
@pytest.mark.parametrize("both", [True, False], ids=["Ctrl-Z", "no turn for the worker"])
def test_a_pause_longer_than_the_limit_changes_no_grade(running, both):
    process, worker = running(
        "while not os.path.exists(os.environ['TMPDIR'] + '/go'): pass", "--timeout=2"
    )
    paused = [worker, process] if both else [worker]
    for each in paused:
        each.send_signal(signal.SIGSTOP)
    time.sleep(2.5)
    for each in paused:
        each.send_signal(signal.SIGCONT)
    time.sleep(0.1)
    Path("temp/go").touch()
    assert process.wait() == 0
    assert Path("grades.csv").read_text("utf-8").split()[-1] == "bob,10,10"


@with_signals
@pytest.mark.slow
def test_a_worker_that_the_system_ends_is_given_a_second_try(running):
    process, worker = running("while not os.path.exists(os.environ['TMPDIR'] + '/go'): pass")
    worker.kill()
    Path("temp/go").touch()
    assert process.wait() == 0
    assert Path("grades.csv").read_text("utf-8").split()[-1] == "bob,10,10"


@pytest.mark.slow
def test_a_worker_and_its_children_leave_when_the_grader_is_killed(running):
    sleeper = (
        "__import__('subprocess').Popen([os.sys.executable, '-c', 'import time; time.sleep(60)'])"
    )
    process, worker = running(f"{sleeper}\nwhile True: pass")
    while not (children := worker.children()):
        time.sleep(0.02)
    process.kill()
    _, alive = psutil.wait_procs([worker, *children], timeout=3)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "wait",
    [
        "import threading; lock = threading.Lock(); lock.acquire(); lock.acquire()",
        "while True: __import__('time').sleep(0.05)",
    ],
)
def test_a_file_that_waits_runs_out_of_time_where_every_process_is_said_to_run(
    wait, monkeypatch, totals
):
    """As psutil says on Windows and macOS."""
    monkeypatch.setattr(psutil.Process, "status", lambda _: psutil.STATUS_RUNNING)
    monkeypatch.setattr(supervisor, "PATIENCE", 20)
    write(Path("class"), {f"ada/{FILE}": wait})
    assert totals("class", NAME, "--timeout=1") == {"ada": 0}
    assert f"In line 1: {wait}" in Path("grades-feedback/ada.txt").read_text("utf-8")


@with_signals
@pytest.mark.slow
def test_a_file_that_sleeps_runs_out_of_time_and_one_that_gets_no_turn_is_held(monkeypatch, totals):
    texts = {
        "ada": "import time; time.sleep(99)",
        "bob": "import os, signal; os.kill(os.getpid(), signal.SIGSTOP)",
    }
    write(Path("class"), {f"{name}/{FILE}": text for name, text in texts.items()})
    monkeypatch.setattr(supervisor, "PATIENCE", 4)
    assert totals("class", NAME, "--timeout=1", "--jobs=2") == {"ada": 0, "bob": "held"}
    assert "In line 1: import time" in Path("grades-feedback/ada.txt").read_text("utf-8")
