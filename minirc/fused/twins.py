"""When a twin stands in for a layer: only while the layer is the code that it was tested against.

fingerprints.py lists every function that a layer's plain form runs, each with a hash of its syntax
tree. If you edit or patch one of them, or swap a sub-layer that the twin would go round, the layer
runs as you wrote it. Comments and docstrings do not count as edits.
"""

import ast
import hashlib
import inspect
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from operator import attrgetter
from pathlib import Path
from types import CodeType
from typing import Any

from minirc.autograd import Tensor
from minirc.autograd.modes import fusing
from minirc.fused.fingerprints import FINGERPRINTS
from minirc.nn import Module
from minirc.nn.takes import stand_ins

logger = logging.getLogger(__name__)

minirc = sys.modules["minirc"]  # the fingerprints name each function by its path from here
Fast = Callable[..., Tensor | None]


def twin(kind: type[Module], only: Callable[[Any], bool] | None = None) -> Callable[[Fast], Fast]:
    """Decorator for a function that takes what `kind.forward` does. It may decline, with None.

    With `only`, it is the twin of just those layers for which that function is true.
    """

    def attach(fast: Fast) -> Fast:
        plain, expected = inspect.unwrap(kind.forward), FINGERPRINTS.get(kind.__name__, {})
        current = attrgetter("__name__", *expected)  # finds all the functions in one quick call
        approved = None

        def intact() -> bool:
            nonlocal approved
            try:
                if (now := current(minirc)) != approved and not _edited(kind, expected):
                    approved = now
            except AttributeError:  # something else stands where one of the functions did
                return not _edited(kind, expected)
            return bool(now == approved)

        def choose(layer: Module, **arguments: Any) -> Any:
            wanted = fusing.get() and expected and (only is None or only(layer))
            result = fast(layer, **arguments) if wanted and intact() else None
            return plain(layer, **arguments) if result is None else result

        stand_ins[plain] = choose
        return fast

    return attach


def all_stock(layer: Module, sublayers: Iterable[Module], kind: type[Module]) -> bool:
    """Whether a twin may read these sub-layers' weights in place of calling them."""
    for sublayer in sublayers:
        if type(sublayer) is not kind or not vars(kind).keys().isdisjoint(vars(sublayer)):
            _notice(type(layer).__name__, f"its {kind.__name__}")
            return False
    return True


def _edited(kind: type[Module], expected: dict[str, str]) -> bool:
    for path, digest in expected.items():
        try:
            code = attrgetter(path)(minirc)
        except AttributeError:
            code = None
        if fingerprint(code) != digest:
            _notice(
                kind.__name__,
                "minirc." + path.partition(".__wrapped__")[0].removesuffix(".__code__"),
            )
            return True
    return False


@cache
def _notice(layer: str, changed: str) -> None:
    logger.warning("%s runs as written, without its fast twin, as %s was changed", layer, changed)


@lru_cache(maxsize=1000)
def fingerprint(code: CodeType | None) -> str | None:
    """A hash of the function's syntax tree. None unless its file holds it as it is running."""
    try:
        return _functions(Path(code.co_filename).read_bytes()).get(code) if code else None
    except (OSError, SyntaxError, ValueError):
        return None


@lru_cache(maxsize=32)
def _functions(source: bytes) -> dict[CodeType, str]:
    tree = ast.parse(source)
    digests = {
        min([node.lineno, *(above.lineno for above in node.decorator_list)]): _digest(node)
        for node in _definitions(tree.body)
    }
    compiled = _codes(compile(tree, "", "exec", dont_inherit=True))
    return {
        code: digests[code.co_firstlineno] for code in compiled if code.co_firstlineno in digests
    }


def _definitions(body: list[ast.stmt]) -> Iterator[ast.FunctionDef]:
    for node in body:
        if isinstance(node, ast.FunctionDef):
            yield node
        elif isinstance(node, ast.ClassDef):
            yield from _definitions(node.body)


def _codes(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _codes(constant)


def _digest(function: ast.FunctionDef) -> str:
    """Empty fields and the text of f-strings are left out, as versions of Python differ in them."""

    def spelt(node: Any) -> Any:
        if isinstance(node, list):
            prose = [
                x for x in node if isinstance(x, ast.Expr) and isinstance(x.value, ast.Constant)
            ]
            return [spelt(x) for x in node if x not in prose]
        if not isinstance(node, ast.AST) or isinstance(node, ast.JoinedStr):
            return type(node).__name__ if isinstance(node, ast.AST) else node
        fields = {name: spelt(x) for name, x in ast.iter_fields(node) if x is not None and x != []}
        return type(node).__name__, fields

    return hashlib.sha256(ascii(spelt([function.args, *function.body])).encode()).hexdigest()[:8]
