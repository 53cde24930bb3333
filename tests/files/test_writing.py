import errno
import os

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
