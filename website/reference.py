"""The API reference: a page for each module that docs/api.md supports, from its docstrings.

A docstring is plain text, with `code` in backticks. Its equations are laid out by hand.
"""

import importlib
import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from website import ROOT
from website.markdown import plain

FULL_LINE = 75  # prose is wrapped at 100 columns, so a shorter line was broken on purpose


class Entry(NamedTuple):
    module: str
    name: str
    value: Any

    @property
    def file(self) -> str | None:
        """Where a function or class of minirc's is defined."""
        return _path(self.value) if _home(self.value).startswith("minirc") else None


def reference_entries() -> list[Entry]:
    """The modules are those in a heading of docs/api.md, or at the start of a row."""
    manual = (ROOT / "docs/api.md").read_text("utf-8")
    leads = " ".join(re.findall(r"(?m)^(?:## |\| )([^|\n]*)", manual))
    mentioned = set(re.findall(r"\w+", " ".join(re.findall("`(.*?)`", manual))))
    entries = []
    for home in dict.fromkeys(re.findall(r"`(minirc(?:\.\w+)*)`", leads)):
        module = importlib.import_module(home)
        own = {name for name in mentioned if _home(getattr(module, name, None)).startswith(home)}
        for name in sorted(own.union(getattr(module, "__all__", [])), key=str.lower):
            if not inspect.ismodule(value := getattr(module, name)):
                entries.append(Entry(home, name, value))
    return entries


def reference_pages(entries: list[Entry]) -> dict[str, str]:
    """Markdown, by its path."""
    modules = groupby(entries, key=lambda entry: entry.module)
    return {f"reference/{name}.md": "\n\n".join(_page(name, own)) for name, own in modules}


def _page(module: str, entries: Iterable[Entry]) -> Iterator[str]:
    yield f"# {module}"
    yield f"```{{py:module}} {module}\n```"
    yield as_markdown(sys.modules[module].__doc__)
    yield "[The Python API](../docs/api.md) lists the supported names by topic."
    yield from (_entry(entry.name, entry.value) for entry in entries)


def _entry(name: str, value: Any) -> str:
    if not _home(value).startswith("minirc"):  # a constant, or another name for a type
        return f"```{{py:data}} {name}\n```"
    if not inspect.isclass(value):
        return _directive("function", name + _parameters(value), _description(value))
    parts, members = [_description(value)], dict(vars(value))
    for base in value.__mro__[1:]:
        if _is_exported(base):
            parts.append(f"It also has the methods of `{base.__name__}`.")
            break
        if _home(base).startswith("minirc"):  # it has no entry of its own
            members = dict(vars(base)) | members
    for member, found in members.items():
        found = getattr(found, "__func__", found)  # from a classmethod or a staticmethod
        if member.startswith("_"):
            continue
        if isinstance(found, property | cached_property):
            parts.append(_directive("property", member, as_markdown(found.__doc__)))
        elif inspect.isfunction(found):
            parts.append(_directive("method", member + _parameters(found), _description(found)))
    return _directive("class", name + _parameters(value), "\n\n".join(parts))


def _directive(kind: str, signature: str, body: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("```+", body)), default=2))  # longer than any inside
    return f"{fence}{{py:{kind}}} {signature}\n\n{body}\n{fence}"


def _home(value: object) -> str:
    """The module of a function or class."""
    return (getattr(value, "__module__", None) or "") if callable(value) else ""


def _path(value: Any) -> str:
    file = Path(inspect.getfile(inspect.unwrap(value)))
    return "minirc/" + file.as_posix().rpartition("/minirc/")[2]


def _is_exported(kind: type) -> bool:
    """Whether the class is a public one, with an entry of its own."""
    package = importlib.import_module(".".join(_home(kind).split(".")[:2]))
    return _home(kind).startswith("minirc") and kind.__name__ in getattr(package, "__all__", [])


def _parameters(value: Any) -> str:
    """As a call has them: without `self`, and without types, which the source has."""
    try:
        signature = inspect.signature(value)
    except ValueError:  # an exception that has no __init__ of its own
        return ""
    kept = [p for p in signature.parameters.values() if p.name not in ("self", "cls")]
    kept = [p.replace(annotation=p.empty) for p in kept]
    text = str(signature.replace(parameters=kept, return_annotation=signature.empty))
    text = re.sub(r"<class '(?:numpy\.)?(\w+)'>", r"\1", text)
    return re.sub(r"<(function .*? at \w+|factory)>", "...", text)


def _description(value: Any) -> str:
    """Its docstring, and a link to its first line."""
    value = inspect.unwrap(value)
    _, line = inspect.getsourcelines(value)
    link = f'<p class="source"><a href="../{_path(value)}.html#line-{line}">Source</a></p>'
    docstring = value.__doc__ or ""
    is_generated = docstring.startswith(f"{value.__name__}(") and inspect.isclass(
        value
    )  # dataclass
    return f"{link}\n\n{as_markdown('' if is_generated else docstring)}"


def as_markdown(docstring: str | None) -> str:
    blocks = []
    for paragraph in inspect.cleandoc(docstring or "").split("\n\n"):
        *earlier, _ = paragraph.split("\n")
        if paragraph.startswith(" ") or any(len(x) < FULL_LINE or "  " in x for x in earlier):
            blocks.append(f"```text\n{paragraph}\n```")
        else:  # outside backticks, no sign is markup
            parts = re.split("(`.*?`)", paragraph.replace("\n", " "))
            parts[::2] = map(plain, parts[::2])
            blocks.append("".join(parts))
    return "\n\n".join(blocks)
