import gzip
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minirc.errors import InputError
from minirc.squad import limits, read_vectors

CLEAN = "the 0.5 -1\ncafé 2e-1 3\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "vectors.txt"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        gzip.compress(CLEAN.encode()),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        ("2 2\r" + CLEAN.replace("\n", " \r\r")).encode("utf-16-le"),
        CLEAN.replace("\n", "\r", 1).encode(),
        CLEAN.replace(" ", "\t").strip().encode(),
        ("2 2\n" + CLEAN.replace("\n", " \n")).encode(),
        (CLEAN + "the 9 9\n").encode(),
    ],
    ids=[
        "plain",
        "gzip",
        "mark",
        "utf-16",
        "blank lines",
        "mac",
        "mac utf-16",
        "mixed ends",
        "tabs",
        "word2vec",
        "duplicate",
    ],
)
def test_every_form_gives_the_same_vectors(path, content):
    path.write_bytes(content)
    vectors = read_vectors(path)
    assert vectors.words == ["the", "café"]
    np.testing.assert_array_equal(vectors.matrix, np.float32([[0.5, -1], [0.2, 3]]), strict=True)


@pytest.mark.parametrize(
    "word",
    [". . .", "new york", "1\xa01/2", "\xa0", "\x85", "a\u2028b", "<unk>", "1990", "#", '"', "1\r"],
)
def test_odd_words_are_read_on_the_first_line_and_later(path, word):
    for words in ([word, "the"], ["the", word]):
        path.write_bytes(f"{words[0]} 1 2\n{words[1]} 3 4\n".encode())
        vectors = read_vectors(path)
        assert (vectors.words, vectors.matrix.tolist()) == (words, [[1, 2], [3, 4]])


@pytest.mark.parametrize("row", ["b 1", "b", "b 1 2 3", "b 1 x", "b 1,5 2", "b nan 1", "b 1e99 1"])
def test_a_bad_row_is_reported_with_its_line(path, row):
    path.write_bytes(f"3 2\na 1 2\n\n{row}\nc 1 2\n".encode())
    with pytest.raises(InputError, match=r"vectors\.txt, line 4: expected a word and 2"):
        read_vectors(path)


def test_rows_and_lines_are_counted_across_blocks(path):
    rows = [f"w{i}" + f" {i}" * 1000 for i in range(450)]
    path.write_bytes("\n".join(rows).encode())
    assert read_vectors(path).matrix[:, -1].tolist() == list(range(450))
    path.write_bytes("\n".join([*rows, "cut 1"]).encode())
    with pytest.raises(InputError, match="line 451"):
        read_vectors(path)


def test_the_dimension_chooses_a_file_in_a_zip(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for dim in (100, 50):
            archive.writestr(f"glove.6B.{dim}d.txt", "the" + " 0.5" * dim + "\n")
    assert read_vectors(path, 100).matrix.shape == (1, 100)
    assert read_vectors(path).matrix.shape == (1, 50)
    with pytest.raises(InputError, match=r"choose from \[50, 100\]"):
        read_vectors(path, 64)


def test_a_file_of_another_dimension_is_refused(path):
    path.write_bytes(CLEAN.encode())
    with pytest.raises(InputError, match="2 dimensions, not of 50"):
        read_vectors(path, 50)


def test_the_first_accent_may_come_late_and_mac_rows_may_be_long(path):
    rows = [f"{word}" + " 0.25" * 300 for word in [*range(200), "café"]]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("vectors.txt", "\r".join(rows))
    vectors = read_vectors(path)
    assert (vectors.words[-1], vectors.matrix.shape) == ("café", (201, 300))


def test_missing_rows_and_garbled_words_get_a_notice(path, caplog):
    path.write_bytes(("5 2\n" + CLEAN).encode("cp1252"))
    read_vectors(path)
    assert "has 2 rows, though its header says 5" in caplog.text
    assert "not valid UTF-8: 1" in caplog.text


@pytest.mark.parametrize("limit", ["MAX_VECTOR_BYTES", "MAX_VECTOR_LINE"])
def test_a_file_past_a_limit_is_refused(path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 10)
    path.write_bytes(gzip.compress(CLEAN.encode()))
    with pytest.raises(InputError, match="over the limit"):
        read_vectors(path)


PIECES = st.sampled_from([b" ", b" 1", b" -.5", b"\n", b"\r", b"a", b"\xc2\x85", b"1", b"e", b"_"])


@given(st.binary() | st.lists(PIECES).map(b"".join), st.sampled_from([b"", b"a 1\n", b"2 2\n"]))
def test_any_file_gives_vectors_or_our_own_error(path, content, start):
    path.write_bytes(start + content)
    try:
        vectors = read_vectors(path)
    except InputError:
        return
    assert len(set(vectors.words)) == len(vectors.words) == len(vectors.matrix) > 0
    assert np.isfinite(vectors.matrix).all()


def test_real_glove(real_data):
    vectors = read_vectors(real_data / "glove.6B.50d.subset.txt.gz")
    assert vectors.matrix.shape == (90_682, 50)
    assert vectors.words[0] == "the"
