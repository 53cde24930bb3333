import gzip
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minirc.errors import InputError
from minirc.files import reading
from minirc.squad import read_text

TEXT = " Le café “Blue”\ncosts €5.\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "passage.txt"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_every_encoding_gives_the_same_text(path, pack, line_end, encoding):
    path.write_bytes(pack(TEXT.replace("\n", line_end).encode(encoding)))
    assert read_text(path) == TEXT


def test_windows_1252_is_announced_since_it_is_a_guess(path, caplog):
    path.write_bytes("plain\ncafé".encode("cp1252"))
    read_text(path)
    assert "line 2" in caplog.text
    assert "Windows-1252" in caplog.text


def test_damaged_utf8_is_not_taken_for_windows_1252(path):
    path.write_bytes("Zürich café naïve\n".encode() + b"\xff")
    with pytest.raises(InputError, match="line 2: not valid UTF-8"):
        read_text(path)


def zipped(path, names):
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.writestr(name, TEXT)
    return path


def test_a_zip_of_one_file_is_read_as_that_file(path):
    assert read_text(zipped(path, ["quiz/", "quiz/a.txt", "__MACOSX/._a.txt"])) == TEXT


@pytest.mark.parametrize(
    ("names", "message"),
    [(["a", "b"], "holds 2 files"), (["[Content_Types].xml", "xl/workbook.xml"], "save it as CSV")],
)
def test_other_zips_are_refused(path, names, message):
    with pytest.raises(InputError, match=message):
        read_text(zipped(path, names))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(TEXT.encode())[:-9], "cut short"),
        (b"PK\x03\x04 and no more", "cut short"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
        (TEXT.encode("utf-16")[:-1], "not valid UTF-16"),
    ],
    ids=["gzip", "zip", "picture", "utf-16"],
)
def test_a_broken_file_is_named_with_its_cause(path, content, message):
    path.write_bytes(content)
    with pytest.raises(InputError, match=rf"passage\.txt.*{message}"):
        read_text(path)


def test_a_missing_file_and_a_folder_are_refused(path):
    for wrong in (path, path.parent):
        with pytest.raises(InputError, match="cannot read"):
            read_text(wrong)


def test_the_size_limit_counts_unzipped_bytes_and_stops_early(path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 1_000_000)
    path.write_bytes(gzip.compress(b"a" * 1_000_000))
    assert len(read_text(path)) == 1_000_000
    path.write_bytes(gzip.compress(b"a" * 5_000_000)[:-9])  # reading to the end would find the cut
    with pytest.raises(InputError, match="over the limit of 1 MB"):
        read_text(path)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
def test_any_utf8_text_comes_back_unchanged(path, text):
    path.write_bytes(text.encode())
    assert read_text(path) == text
