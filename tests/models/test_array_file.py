"""The safetensors package is the oracle for its own format."""

import json
import tracemalloc

import numpy as np
import pytest
import safetensors.numpy

from minirc.models.array_file import TYPES, read_arrays, read_header, write_arrays

ARRAYS = {name: np.arange(6).reshape(2, 3).astype(code) for name, code in TYPES.items()}
ARRAYS |= {"scalar": np.array(7), "empty": np.zeros((0, 3)), "é": np.ones(3, np.float16)}


def read(path):
    with path.open("rb") as file:
        metadata, entries = read_header(file)
        return metadata, read_arrays(file, entries)


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(found[name], array, strict=True)


def test_the_package_reads_our_files(tmp_path):
    arrays = ARRAYS | {"transposed": ARRAYS["F32"].T, "strided": ARRAYS["F64"][0, ::2]}
    write_arrays(path := tmp_path / "file", arrays, {"key": "中"})
    assert_same(safetensors.numpy.load(path.read_bytes()), arrays)
    with safetensors.safe_open(path, "numpy") as file:
        assert file.metadata() == {"key": "中"}


def test_we_read_the_packages_files(tmp_path):
    safetensors.numpy.save_file(ARRAYS, path := tmp_path / "file", {"key": "中"})
    metadata, arrays = read(path)
    assert metadata == {"key": "中"}
    assert_same(arrays, ARRAYS)


def test_a_file_of_any_other_length_is_refused(tmp_path):
    write_arrays(path := tmp_path / "file", {"a": np.ones(2), "b": np.ones(1)}, {})
    good = path.read_bytes()
    for content in [good + b"\0", *(good[:length] for length in range(len(good)))]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"header|bytes"):
            read(path)


@pytest.mark.parametrize(
    ("shape", "offsets"), [([2**40], [0, 2**40]), ([-8], [0, -8]), ([4], [0, 8]), ([4], [4, 8])]
)
def test_a_header_that_does_not_fit_its_bytes_is_refused(tmp_path, shape, offsets):
    header = json.dumps({"a": {"dtype": "U8", "shape": shape, "data_offsets": offsets}}).encode()
    (path := tmp_path / "file").write_bytes(len(header).to_bytes(8, "little") + header + bytes(8))
    with pytest.raises(ValueError, match="bytes of a"):
        read(path)


def test_writing_copies_no_array(tmp_path):
    array = np.ones(1_000_000, np.float32)
    tracemalloc.start()
    write_arrays(tmp_path / "file", {"a": array}, {})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 4
