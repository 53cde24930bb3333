"""The glossary's last column holds names that PyTorch really has."""

import re
from functools import reduce
from pathlib import Path

import pytest

pytestmark = pytest.mark.peer
GLOSSARY = Path(__file__).parents[2] / "docs" / "glossary.md"


def test_each_name_in_the_glossary_is_pytorchs():
    torch = pytest.importorskip("torch")
    pytest.importorskip("torch.utils.checkpoint")
    pytest.importorskip("torch.utils.flop_counter")
    names = re.findall(r"`torch\.([\w.]+)", GLOSSARY.read_text("utf-8"))
    assert names
    for name in names:
        assert reduce(lambda at, part: getattr(at, part, None), name.split("."), torch), name
