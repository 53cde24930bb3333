"""What Sphinx reads: the README, the lessons, the API reference, and all that they link to.

Each file keeps its path, so the links that work in the checkout work on the site. A source file
x.py becomes the page x.py.md, which Sphinx finds under the name x.py.
"""

import posixpath
import re
from dataclasses import dataclass

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer, TextLexer

from minirc.course.exercises.assignment import Assignment
from website import ROOT, glossary
from website.coding import Exercises, backward_page
from website.lessons import lesson_page, lessons
from website.markdown import under_the_title
from website.python import Python
from website.reference import reference_entries, reference_pages
from website.repository import Repository

# In Markdown, and in the reference's HTML links to a line of source.
LINK = re.compile(r'\]\(([^)#:\s]+)[)#]|href="([^"]+)\.html#line-')
# What the instructor's guide has that students should not find.
KEY = re.compile(r"(?ms)^(## The key\n).*?(?=^## |\Z)")
RUBRIC = re.compile(r"(?m)^\| Points \| For \|\n(\|.*\n)+")
WITHHELD = "is only in minirc's checkout, and on a site that is built with `--instructor`."
PICTURES = (".png", ".jpg", ".svg")
# Sphinx lists and searches only its own pages, so one stands in for each of these.
TOOLS = {
    "lab/index.md": "# Open the lab\n\nEdit a model's attention in your browser.",
    "walkthrough.md": "# Open the walkthrough\n\nAttention on six words, number by number.",
}
BUTTONS = {  # under the title of these pages
    "README.md": [
        "[Start the course](tutorials/README.md)",
        *map("[]({})".format, ["exercises.md", *TOOLS]),
    ],
    "docs/exercises.md": ["[](../exercises.md)"],
    "docs/gradcheck.md": ["[](../backward.md)"],
    "docs/lab.md": ["[](../lab/index.md)"],
    "docs/walkthrough.md": ["[](../walkthrough.md)"],
}


@dataclass(frozen=True)
class Options:
    repository: Repository | None = None
    instructor: bool = False  # whether the guide has its key
    course: Assignment | None = None  # the students' copy


def gather(options: Options, python: Python, wheel: str) -> dict[str, bytes]:
    """Each file's content, by its path. A link to a missing file is left for Sphinx to report."""
    entries, exercises = reference_entries(), Exercises(options.course, python)
    reference = reference_pages(entries)
    coding = {"exercises.md": exercises.page(lessons()), "backward.md": backward_page(python)}
    sections = _sections([*coding, *TOOLS], list(reference))
    made, files = coding | TOOLS | reference, {}
    waiting = ["README.md", *(name for names in sections.values() for name in names)]
    seen = set(waiting)
    for name in waiting:  # it grows as links are found
        path = ROOT / name
        if name not in made and (name.startswith(("..", "/")) or not path.is_file()):
            continue
        if path.suffix in PICTURES:
            files[name] = path.read_bytes()
            continue
        text = made.get(name) or path.read_text("utf-8")
        if path.suffix not in (".md", ".ipynb"):
            files[f"{name}.md"] = _source_page(name, text).encode()
            continue
        if path.suffix == ".ipynb":
            text = lesson_page(path, exercises, options.repository, wheel)
        elif name.startswith("tutorials/guide/"):
            text = _guide_page(text, with_key=options.instructor)
        elif name == "docs/glossary.md":
            text = glossary.linked(text, entries)
        elif name in BUTTONS:
            text = under_the_title(text, BUTTONS[name])
        waiting += sorted(set(_links(name, text)) - seen)
        seen.update(waiting)
        files[name] = text.encode()

    files["README.md"] += _navigation(sections).encode()
    return files


def _sections(tools: list[str], reference: list[str]) -> dict[str, list[str]]:
    """The sidebar. The manual's pages come in the order of the README's table."""
    table = (ROOT / "README.md").read_text("utf-8").split("\n## Docs\n")[1]
    rows = "\n".join(re.findall(r"(?m)^\|.*", table))
    course = [ROOT / "tutorials/README.md", *lessons()]
    guide = sorted(ROOT.glob("tutorials/guide/*.md"), key=lambda path: path.name)  # README first
    return {
        "In your browser": tools,
        "Lessons": [path.relative_to(ROOT).as_posix() for path in course],
        "For instructors": [path.relative_to(ROOT).as_posix() for path in guide],
        "Manual": [name for name in _links("README.md", rows) if not name.startswith("tutorials/")],
        "API reference": reference,
    }


def _navigation(sections: dict[str, list[str]]) -> str:
    return "".join(
        "\n".join(["\n```{toctree}", ":hidden:", f":caption: {caption}", "", *names, "```\n"])
        for caption, names in sections.items()
    )


def _links(name: str, text: str) -> list[str]:
    """The files that this one links to, by their paths in the checkout."""
    targets = [markdown or html for markdown, html in LINK.findall(text)]
    folder = posixpath.dirname(name)
    return list(dict.fromkeys(posixpath.normpath(posixpath.join(folder, t)) for t in targets))


def _guide_page(text: str, with_key: bool) -> str:
    """The search finds it by the words that instructors use, whichever the page itself uses."""
    if not with_key:
        text = RUBRIC.sub(f"The rubric {WITHHELD}\n", KEY.sub(f"\\1\nThe key {WITHHELD}\n\n", text))
    homework = "```{index} ! homework\n```\n"
    text, found = re.subn(r"(?im)^(?=## .*assignment)", homework, text, count=1)
    return "```{index} ! syllabus\n```\n" + ("" if found else homework) + text


def _source_page(name: str, text: str) -> str:
    """Each line has an address, such as #line-12."""
    lexer = PythonLexer if name.endswith(".py") else TextLexer
    formatter = HtmlFormatter(linenos="inline", linespans="line")
    html = highlight(text, lexer(stripnl=False), formatter)
    return f"---\nnosearch: true\n---\n# `{name}`\n\n```{{raw}} html\n{html}```\n"
