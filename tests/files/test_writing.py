import errno
import os
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import pytest

from minirc import InputError
from minirc.files import writing


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "new folder" / "file"
    writing.write_text(path, "é中")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match=r"cannot write .*No space left"):
        writing.write_text(path, "new")
    assert path.read_bytes() == "é中".encode()
    assert list(path.parent.iterdir()) == [path]


def test_a_target_that_cannot_be_written_is_refused_beforehand(tmp_path):
    file = tmp_path / "file"
    file.touch()
    writing.check_writable(tmp_path / "a" / "b")
    writing.check_writable(file, inputs=[None, "owner/name"])
    for target, cause in ((tmp_path, "is a folder"), (file / "x", "cannot"), (file, "an input")):
        with pytest.raises(InputError, match=cause):
            writing.check_writable(target, inputs=[file])
    assert list(tmp_path.iterdir()) == [file]


def test_two_writers_of_one_file_do_not_mix(tmp_path):
    with writing.replacing(path := tmp_path / "file") as first:
        first.write(b"first")
        writing.write_bytes(path, b"the second")
        assert path.read_bytes() == b"the second"
    assert path.read_bytes() == b"first"


def test_a_file_that_another_program_holds_is_waited_for_but_not_for_ever(tmp_path, monkeypatch):
    def held(source, target, replace=os.replace):
        if sum(waited) < held_for:
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    waited, held_for = [], 3
    monkeypatch.setattr(os, "replace", held)
    monkeypatch.setattr(writing.time, "sleep", waited.append)
    writing.write_bytes(path := tmp_path / "file", b"old")
    held_for = 60
    with pytest.raises(InputError, match=r"Access is denied .*another program has the file open"):
        writing.write_bytes(path, b"new")
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_folder_that_windows_denies_is_tried_once(tmp_path, monkeypatch):
    """There, os.access says yes to such a folder, which makes tempfile try name after name."""
    tries = []

    def denied(path, *_):
        tries.append(path)
        assert len(tries) == 1
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(
        tempfile, "_os", SimpleNamespace(**vars(os) | {"name": "nt", "open": denied})
    )
    monkeypatch.setattr(os, "open", denied)
    with pytest.raises(InputError, match="Permission denied"):
        writing.check_writable(tmp_path / "file")


def test_a_lock_refuses_other_processes_and_dies_with_its_own(tmp_path):
    program = """import pathlib, minirc.files.writing as writing
with writing.locked(pathlib.Path("lock"), ""):
    input("held\\n")"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, **pipes) as holder:
        assert holder.stdout.readline().strip() == b"held"
        with pytest.raises(InputError, match="busy"), writing.locked(tmp_path / "lock", "busy"):
            pass
        holder.kill()
    with writing.locked(tmp_path / "lock", "busy"):
        pass
    assert not list(tmp_path.iterdir())
