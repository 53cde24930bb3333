"""The source of a primitive, and private copies of it to watch or to edit."""

from __future__ import annotations  # the copies inherit this, so their annotations need not exist

import ast
import inspect
import linecache
import re
import sys
from copy import deepcopy
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

COPY = "<gradcheck>"  # in front of a copy's file name, so that no breakpoint stops in it
FORMULAS = ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.BinOp, ast.UnaryOp, ast.IfExp


@dataclass(frozen=True, eq=False)
class Place:
    """An expression, or an array just after the statement `parent` has written into it."""

    function: Function
    node: Any
    parent: Any
    is_write: bool = False

    @property
    def line(self) -> tuple[str, int]:
        return self.function.file, self.node.lineno

    def __str__(self) -> str:
        nodes = [self.node]
        if isinstance(self.parent, ast.Assign) and not self.is_write:
            nodes = self.parent.targets[:1]
        elif isinstance(self.node, ast.Name | ast.Subscript) and isinstance(self.parent, FORMULAS):
            nodes.append(self.parent)
        text = "` in `".join(getattr(x, "arg", None) or self.function.typed(x) for x in nodes)
        return f"`{' '.join(text.split())}` (line {self.node.lineno})"


class Function(ast.NodeTransformer):
    """A function's text. Its `watched` code hands the value of each place to `__watch__`."""

    def __init__(self, f: FunctionType, places: list[Place]) -> None:
        self.original, self.file, self.places = f, f.__code__.co_filename, places
        self.lines = linecache.getlines(self.file, f.__globals__)
        self.tree: Any = next(filter(self._is_own, ast.walk(ast.parse("".join(self.lines)))))
        names = [x for x in ast.walk(self.tree) if isinstance(x, ast.Name | ast.arg)]
        found = dict.fromkeys(x.id if isinstance(x, ast.Name) else x.arg for x in names)
        known = {**f.__globals__, **inspect.getclosurevars(f).nonlocals}
        self.outside = {name: known[name] for name in [*found, "np"] if name in known}
        self.variables = [name for name in found if not callable(known.get(name)) and name != "np"]
        self.parent = self.tree
        tree: Any = self.generic_visit(self.tree)
        module = ast.Module([tree if isinstance(tree, ast.stmt) else ast.Expr(tree)], [])
        self.watched = self._compiled(ast.fix_missing_locations(module))

    def _is_own(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.FunctionDef | ast.Lambda):
            return False
        code, names = self.original.__code__, node.args.posonlyargs + node.args.args
        first = min(x.lineno for x in [node, *getattr(node, "decorator_list", ())])
        same_names = code.co_varnames[: code.co_argcount] == tuple(x.arg for x in names)
        return same_names and first == code.co_firstlineno

    def visit(self, node: Any) -> Any:
        if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            return node
        parent, self.parent, array = self.parent, node, _written_by(node)
        self.generic_visit(node)
        self.parent = parent
        if array:
            again = ast.parse(self.typed(array), mode="eval").body
            return [node, ast.Expr(self._watch(Place(self, array, node, is_write=True), again))]
        if isinstance(node, FORMULAS) and node is not getattr(parent, "func", None):
            return self._watch(Place(self, node, parent), node)
        return node

    def _watch(self, place: Place, value: ast.expr) -> ast.expr:
        watch, number = ast.Name("__watch__", ast.Load()), ast.Constant(len(self.places))
        self.places.append(place)
        return ast.copy_location(ast.Call(watch, [number, value], []), place.node)

    def typed(self, node: Any, lines: list[str] | None = None) -> str:
        """The text of `node`, also if one of its `lines` has been edited."""
        after = len(self.lines[node.end_lineno - 1].encode()) - node.end_col_offset
        text = "".join((lines or self.lines)[node.lineno - 1 : node.end_lineno]).encode()
        return text[node.col_offset : len(text) - after].decode()

    def edited(self, number: int, line: str) -> CodeType:
        text = self.typed(self.tree, [*self.lines[: number - 1], line, *self.lines[number:]])
        text = re.sub(r"\bwhile ", "while next(__turns__) and ", text)  # it may now be endless
        return self._compiled(text if isinstance(self.tree, ast.stmt) else f"({text})")

    def _compiled(self, source: str | ast.Module) -> CodeType:
        module = compile(source, COPY + self.file, "exec")
        return [x for x in module.co_consts if isinstance(x, CodeType)][-1]


def _written_by(statement: ast.AST) -> ast.expr | None:
    match statement:
        case (
            ast.AugAssign(target=ast.Subscript(value=array) | array)
            | ast.Assign(targets=[ast.Subscript(value=array)])
            | ast.Expr(value=ast.Call(func=ast.Attribute(attr="at"), args=[array, *_]))
        ):
            return array
    return None


class Source:
    """A forward, with its backward and the helpers that they name."""

    def __init__(self, forward: FunctionType) -> None:
        self.places: list[Place] = []
        self.counts: set[Place] = set()  # those seen to hold a size, a shape or an index
        self.functions = [Function(forward, self.places)]
        for f in self.functions:  # the list grows as we go
            for g in filter(inspect.isfunction, f.outside.values()):
                is_library = "." in str(g.__module__) or g.__module__ in sys.stdlib_module_names
                is_helper = g.__module__ == forward.__module__ or not is_library
                if is_helper and all(g is not known.original for known in self.functions):
                    self.functions.append(Function(g, self.places))

    def copy(self, edits: dict[Function, CodeType], watch: Any = lambda i, x: x) -> FunctionType:
        """The forward, with its own copy of every helper and of every global that they use."""
        ours = {"__watch__": watch, "__turns__": iter(range(1, 1000))}
        ours |= dict.fromkeys(["breakpoint", "display"], lambda *_, **__: None)
        copies = {f.original: FunctionType(edits.get(f, f.watched), {}) for f in self.functions}
        done = {id(x): x for f in self.functions for x in f.outside.values() if inspect.ismodule(x)}
        for f, copy in zip(self.functions, copies.values(), strict=True):
            data = deepcopy((f.outside, f.original.__defaults__, f.original.__kwdefaults__), done)
            outside, copy.__defaults__, copy.__kwdefaults__ = data
            helpers = {k: copies.get(x, x) for k, x in outside.items() if inspect.isfunction(x)}
            copy.__globals__.update(outside | helpers | ours)
        return copies[self.functions[0].original]
