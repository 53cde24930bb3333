"""A lesson as one HTML page that needs nothing else: no script, no font, no image.

Each heat map is a table with coloured cells, so that its numbers can be read and copied.
"""

from collections.abc import Iterator, Sequence
from html import escape

from minirc.course.walkthrough.lesson import Lesson, Matrix, Step, number

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1f24; background: white;
       max-width: 64rem; margin: 2rem auto; padding: 0 1rem; }
p { max-width: 46rem; }
h2 { margin-top: 3rem; border-bottom: 2px solid; }
h3 { margin: 2.2rem 0 0; }
nav a { margin-right: 1.2rem; display: inline-block; }
.sum { font: 14px/1.6 ui-monospace, Consolas, monospace; background: #f3f5f7; padding: .6rem 1rem; }
.sum div { padding-left: 2ch; text-indent: -2ch; }
.maps { display: flex; flex-wrap: wrap; gap: 1rem 2rem; margin: 1rem 0; }
figure { margin: 0; max-width: 100%; overflow-x: auto; }
figcaption { font-size: 14px; font-weight: 600; }
table { border-collapse: collapse; font-size: 12px; font-variant-numeric: tabular-nums;
        print-color-adjust: exact; }
th, td { padding: 3px 5px; text-align: right; white-space: nowrap; }
th { font-weight: 500; }
th[scope=row] { text-align: left; }
td { background: rgb(66 146 214 / var(--a)); min-width: 3.6em; }
td.minus { background: rgb(232 104 84 / var(--a)); }
td.worked { outline: 2px solid; outline-offset: -2px; font-weight: 700; }
"""
KEY = "Blue is positive and red negative. The deepest colour is the largest size in its matrix."


def as_page(lesson: Lesson) -> str:
    chapters = list(enumerate(lesson.chapters, start=1))
    links = "".join(f'<a href="#part{part}">{part}. {escape(c.title)}</a>' for part, c in chapters)
    parts = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(lesson.title)}</title>\n<style>{STYLE}</style>\n</head>\n<body>",
        f"<h1>{escape(lesson.title)}</h1>",
        *(f"<p>{escape(paragraph)}</p>" for paragraph in [*lesson.introduction, KEY]),
        f"<nav>{links}</nav>",
    ]
    for part, chapter in chapters:
        parts.append(f'<h2 id="part{part}">Part {part}. {escape(chapter.title)}</h2>')
        parts.append(f"<p>{escape(chapter.introduction)}</p>")
        for count, step in enumerate(chapter.steps, start=1):
            parts.append(f"<h3>{part}.{count} {escape(step.title)}</h3>")
            parts += _step(step, lesson.words)
    return "\n".join([*parts, "</body>\n</html>\n"])


def _step(step: Step, words: Sequence[str]) -> Iterator[str]:
    yield f"<p>{escape(step.why)}</p>"
    yield _sum(step.equation, f"Shapes: {step.shapes}")
    yield '<div class="maps">'
    for matrix in step.matrices:
        yield from _heat_map(matrix, words)
    yield "</div>"
    yield _sum("By hand:", *step.by_hand)


def _sum(*lines: str) -> str:
    return '<div class="sum">' + "".join(f"<div>{escape(line)}</div>" for line in lines) + "</div>"


def _heat_map(matrix: Matrix, words: Sequence[str]) -> Iterator[str]:
    columns = matrix.columns(words)
    largest = abs(matrix.values).max() or 1
    yield f"<figure><figcaption>{escape(matrix.caption)}</figcaption><table>"
    yield "<tr><th></th>" + "".join(f"<th>{escape(name)}</th>" for name in columns) + "</tr>"
    for row, word in enumerate(words):
        cells = [
            _cell(value, largest, worked=(row, column) == matrix.worked)
            for column, value in enumerate(matrix.values[row, : len(columns)])
        ]
        yield f'<tr><th scope="row">{row} <bdi>{escape(word)}</bdi></th>{"".join(cells)}</tr>'
    yield "</table></figure>"


def _cell(value: float, largest: float, worked: bool) -> str:
    kinds = " ".join(kind for kind, holds in (("minus", value < 0), ("worked", worked)) if holds)
    classes = f' class="{kinds}"' if kinds else ""
    return f'<td{classes} style="--a:{abs(value) / largest:.2f}">{"*" * worked}{number(value)}</td>'
