"""Imports point one way, and `import minirc` stays light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import minirc

MAY_IMPORT = {
    "autograd": set(),
    "fused": {"autograd"},
    "nn": {"autograd", "fused"},
    "squad": set(),
    "reader": {"autograd", "fused", "nn", "optim", "squad"},
}


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_point_one_way(folder):
    imported = set()
    for path in (Path(minirc.__file__).parent / folder).rglob("*.py"):
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("minirc"):
                imported |= {f"{node.module}.{alias.name}".split(".")[1] for alias in node.names}
    assert imported - {folder, "errors", "storage"} <= MAY_IMPORT[folder]


def test_importing_minirc_loads_no_heavy_library():
    program = "import minirc, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "minirc.nn" in loaded
    assert not {"matplotlib", "torch", "pooch", "tqdm", "cupy", "tokenizers"} & set(loaded)
