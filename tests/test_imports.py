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


def imports(module, at_run_time=False):
    """The modules of minirc that `module` imports, anywhere in its syntax tree."""
    found, tree = set(), ast.parse(FILES[module].read_bytes())
    if at_run_time:
        tree.body = [x for x in tree.body if not ast.unparse(x).startswith("if TYPE_CHECKING")]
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
    """Apart from the engine: a Tensor's operators call the primitives, which make Tensors."""
    graph = {name: imports(name) for name in FILES if folder_of(name) != "autograd"}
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


def test_only_tensor_and_its_methods_look_up_the_engines_later_files():
    """Their operators call the primitives, which make Tensors. Nothing else closes a circle."""
    late = {"minirc.autograd.tensor", "minirc.autograd.methods"}
    graph = {
        name: imports(name, at_run_time=True) - ({"minirc.autograd"} if name in late else set())
        for name in FILES
        if folder_of(name) == "autograd"
    }
    assert len(list(TopologicalSorter(graph).static_order())) >= len(graph)  # or a CycleError
