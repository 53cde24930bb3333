import pytest

from minirc import InputError
from minirc.files.cache import Download, fetch
from minirc.files.writing import locked


def test_a_second_download_of_a_file_leaves_the_first_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("MINIRC_CACHE", str(tmp_path))
    (partial := tmp_path / "file.partial").write_bytes(b"half")
    with locked(tmp_path / "file.lock", ""), pytest.raises(InputError, match="another command"):
        fetch(Download("file", {"not an address": ""}))
    assert partial.read_bytes() == b"half"
