"""Imports point one way, inside functions too, and `import minirc` stays light."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import minirc

PACKAGE = Path(minirc.__file__).parent
# Each may import from those before it.
ORDER = [
    "errors",
    "patching",
    "changed_code",
    "files",
    "autograd",
    "checker",
    "nn",
    "optim",
    "fused",
    "models",
    "training",
    "squad",
    "pages",
    "reader",
    "lm",
    "viz",
    "lab",
    "course",
    "cli",
]
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imports(module):
    """The modules of minirc that `module` imports, anywhere in its syntax tree."""
    found, tree = set(), ast.parse(FILES[module].read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            found |= {name if name in FILES else node.module for name in names}
    return found & FILES.keys()


def folder_of(module):
    """`minirc` itself gathers the public names, which reach as far as the readers."""
    return module.split(".")[1] if "." in module else "reader"


@pytest.mark.parametrize("folder", ORDER)
def test_imports_point_one_way(folder):
    allowed = (
        {"errors", "files", "squad"} if folder == "squad" else ORDER[: ORDER.index(folder) + 1]
    )
    for module in (name for name in FILES if folder_of(name) == folder):
        assert not [other for other in imports(module) if folder_of(other) not in allowed], module


def test_every_folder_has_its_place_in_the_order():
    assert set(map(folder_of, FILES)) == {*ORDER, "__main__"}


def test_no_files_import_each_other_in_a_circle():
    graph = {name: imports(name) for name in FILES}
    assert len(list(TopologicalSorter(graph).static_order())) >= len(graph)  # or a CycleError


def test_every_package_is_shipped():
    listed = (PACKAGE.parent / "setup.cfg").read_text("utf-8").split()
    assert {name for name, path in FILES.items() if path.name == "__init__.py"} <= set(listed)


def test_importing_minirc_loads_no_heavy_or_compiled_library():
    program = "import minirc, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "minirc.nn" in loaded
    heavy = {"matplotlib", "torch", "pooch", "tqdm", "cupy", "tokenizers", "safetensors"}
    assert not heavy & set(loaded)
