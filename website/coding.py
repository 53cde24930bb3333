"""The pages on which a visitor writes code: the list of exercises, and "Check any backward".

Each has placeholders and data, from which a script in static/ makes the editors.
"""

import json
import re
from html import escape
from pathlib import Path
from string import Template

from minirc.course.exercises.assignment import OURS, PERSONAL, Assignment
from website import ROOT
from website.in_browser import backward
from website.in_browser.exercises import described
from website.markdown import plain, raw
from website.python import Python

TEXTS = ROOT / "website/texts"
CHECK = re.compile(r'(?m)^exercises\.check\("(\w+)"\)')  # the end of an exercise's cell
WRONG_ATTENTION = '''\
@primitive
def attention(queries, keys, values):
    """softmax(Q·Kᵀ/√D)·V, for Q (N, D), K (M, D) and V (M, E)."""
    scale = queries.shape[-1] ** -0.5
    scores = queries @ keys.T * scale  # (N, M)
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    weights = weights / weights.sum(axis=1, keepdims=True)

    def backward(grad):
        d_values = weights.T @ grad
        d_weights = grad @ values.T
        mean = (weights * d_weights).sum(axis=0, keepdims=True)
        d_scores = weights * (d_weights - mean)
        d_queries = d_scores @ keys * scale
        d_keys = d_scores.T @ queries * scale
        return d_queries, d_keys, d_values

    return weights @ values, backward
'''


class Exercises:
    def __init__(self, course: Assignment | None, python: Python) -> None:
        self.has_course, self.assignment = course is not None, course or Assignment()
        self.worker = python.worker("website.in_browser.exercises")

    def placeholder(self, name: str) -> str:
        """It shows the starter until the editor has loaded."""
        starter = escape(self.assignment.exercise(name).starter)
        return raw(f'<div class="exercise" data-name="{name}"><pre>{starter}</pre></div>')

    def script(self, names: list[str]) -> str:
        """For a lesson with these placeholders."""
        exercises = [described(self.assignment, name) for name in names]
        return _script("../_static/lesson.js", {"worker": self.worker, "exercises": exercises})

    def page(self, lessons: list[Path]) -> str:
        assignment, taught = self.assignment, dict[str, list[tuple[int, str]]]()
        for lesson in lessons:
            for name in CHECK.findall(lesson.with_suffix(".py").read_text("utf-8")):
                link = int(lesson.stem.partition("_")[0]), f"tutorials/{lesson.stem}.html#exercises"
                taught.setdefault(name, []).append(link)

        groups = {}
        if self.has_course:
            groups = {f"Your course: {week}": names for week, names in assignment.weeks.items()}
            groups["Your course"] = assignment.names
        groups["Practice" if self.has_course else "From the lessons"] = [
            name for name in OURS if name not in PERSONAL
        ]
        groups["More personal exercises" if self.has_course else "Personal"] = list(PERSONAL)
        sections, listed = [], list[str]()
        for title, names in groups.items():
            if names := [name for name in names if name not in [*listed, *assignment.written]]:
                group = f'<div class="exercises" data-names="{" ".join(names)}"></div>'
                sections.append(f"## {plain(title)}\n\n{raw(group)}")
                listed += names

        exercises = [described(assignment, name) for name in listed if name not in PERSONAL]
        data = {"worker": self.worker, "exercises": exercises, "lessons": taught}
        sections.append(_script("_static/progress.js", data))
        text = Template((TEXTS / "exercises.md").read_text("utf-8"))
        return text.substitute(terms=plain(assignment.terms()), groups="\n\n".join(sections))


def backward_page(python: Python) -> str:
    """It opens with the example's finding, which needs no Python in the browser."""
    example = {"code": WRONG_ATTENTION, "inputs": "normal(3, 4), normal(5, 4), normal(5, 2)"}
    data = {
        "worker": python.worker("website.in_browser.backward"),
        "example": example,
        "finding": backward.check(**example),
        "places": {"code": backward.CODE, "inputs": backward.INPUTS},
    }
    return (TEXTS / "backward.md").read_text("utf-8") + "\n" + _script("_static/backward.js", data)


def _script(address: str, data: object) -> str:
    text = json.dumps(data).replace("<", r"\u003c")  # no text can end a <script>
    module = f'<script type="module" src="{address}"></script>'
    return raw(f'<script type="application/json" id="data">{text}</script>{module}')
