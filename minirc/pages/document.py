"""One file of HTML that loads nothing: its styles, its scripts and its data are all inside."""

import json
import re
from collections.abc import Mapping
from importlib import resources
from string import Template
from typing import Any

from minirc.pages.markup import literal, warning
from minirc.pages.view import View

POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:"
IMPORT = re.compile(r'^import .* from "\.\./(.*)";\n', re.MULTILINE)


def saved_page(view: View, above: str = "", opening: Mapping[str, Any] | None = None) -> str:
    """The page of one view. `above` is HTML for above its maps; saved.js reads `opening`."""
    items = "".join(f"<li>{literal(edit)}</li>" for edit in view.edits)
    edits = items and f'<section class="edited"><h2>Edits</h2><ol>{items}</ol></section>'
    body = (
        f'<p class="hint" id="model">Model: <bdi>{literal(view.model)}</bdi></p>\n'
        f"{warning(view.warning)}{view.result}\n{edits}{above}\n"
        "<h2>Attention</h2>\n"
        f'<p id="notice">{literal(view.notice)}</p>\n{source("pages/explorer.html")}'
    )
    data = {"view": view.as_json(), **(opening or {})}
    return document(view.title, body, ["pages/page.css"], "pages/saved.js", data)


def inline(page: str) -> str:
    """A page for a notebook's cell. In a frame, neither can disturb the other."""
    return (
        '<iframe title="Attention maps" sandbox="allow-scripts allow-downloads" '
        f'style="width: 100%; height: 46rem; border: 0; resize: vertical" srcdoc="{literal(page)}">'
        "</iframe>"
    )


def document(
    title: str, body: str, styles: list[str], script: str, data: object = None, policy: str = POLICY
) -> str:
    """`styles` and `script` are files of minirc. The script finds `data` in the element #data."""
    return Template(source("pages/document.html")).substitute(
        policy=policy,
        title=literal(title),
        style="\n".join(map(source, ["pages/theme.css", *styles])),
        body=body,
        data=json.dumps(data).replace("<", r"\u003c"),  # no text can end a <script>
        script="\n".join(_modules(script, {}).values()),
    )


def source(path: str) -> str:
    return resources.files("minirc").joinpath(path).read_text(encoding="utf-8")


def _modules(path: str, found: dict[str, str]) -> dict[str, str]:
    """A script after all that it imports. They become one module, so no two may share a name."""
    if path not in found:
        code = source(path)
        for imported in IMPORT.findall(code):
            _modules(imported, found)
        found[path] = IMPORT.sub("", code)
    return found
