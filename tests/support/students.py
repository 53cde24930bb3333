"""Answers such as students write, and a quick way to mark one."""

import io
import re
import zipfile
from pathlib import Path

from minirc.course.exercises import personal
from minirc.course.exercises.answer_key import with_answers
from minirc.course.exercises.assignment import Assignment
from minirc.course.exercises.catalogue import built_in
from minirc.course.exercises.scoring import graded
from minirc.course.exercises.worker import Task, mark

UNWRITTEN = "raise NotImplementedError  # your code here"
# The backward of each step of derive_personal: what it passes to U, and to V if it has one.
DERIVATIVES = {
    "np.tanh(K * U)": ["G * K * (1 - Y**2)"],
    "np.sin(K * U)": ["G * K * np.cos(K * U)"],
    "np.cos(K * U)": ["-G * K * np.sin(K * U)"],
    "np.arctan(K * U)": ["G * K / (1 + (K * U)**2)"],
    "np.log(K + U**2)": ["G * 2 * U / (K + U**2)"],
    "np.sqrt(K + U**2)": ["G * U / Y"],
    "U / (K + U**2)": ["G * (K - U**2) / (K + U**2)**2"],
    "U - K * U.mean(axis=1, keepdims=True)": ["G - K * G.mean(1, keepdims=True)"],
    "U * U.mean(axis=1, keepdims=True) / K": [
        "(G * U.mean(1, keepdims=True) + (G * U).mean(1, keepdims=True)) / K"
    ],
    "U / (K + (U**2).sum(axis=1, keepdims=True))": [
        "(G - 2 * U * (G * Y).sum(1, keepdims=True)) / (K + (U**2).sum(1, keepdims=True))"
    ],
    "np.cumsum(U, axis=1) / K": ["np.cumsum(G[:, ::-1], 1)[:, ::-1] / K"],
    "K * U - np.log(np.exp(U).sum(axis=1, keepdims=True))": [
        "K * G - G.sum(1, keepdims=True) * np.exp(U) / np.exp(U).sum(1, keepdims=True)"
    ],
    "K * U * V": ["G * K * V", "G * K * U"],
    "U + K * U * V": ["G * (1 + K * V)", "G * K * U"],
    "U / (K + V**2)": ["G / (K + V**2)", "-G * 2 * U * V / (K + V**2)**2"],
    "U * np.tanh(K * V)": ["G * np.tanh(K * V)", "G * U * K * (1 - np.tanh(K * V)**2)"],
}
RETURN = "return g0 @ w.T, x.T @ g0, g0.sum(axis=0)"


def solution(name, *edits):
    """The solution, with each old text in `edits` replaced by the new one that follows it."""
    return edited(re.sub(r"(?m)^ *# (BEGIN|END|STARTER).*\n", "", built_in(name).solution), *edits)


def edited(text, *edits):
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in text, old
        text = text.replace(old, new)
    return text


def solved(starter):
    """A personal exercise, solved from its text alone."""
    forward = starter[: starter.index("    def backward(grad):")]
    lines = ["g5 = grad", "g0 = g1 = g2 = g3 = g4 = 0"]
    rules = DERIVATIVES if UNWRITTEN in starter else {f: [b] for f, b in personal.LAYERS.items()}
    for y in range(5, 0, -1):
        line = forward.partition(f"    h{y} = ")[2].partition("\n")[0]
        k = re.search(r"\d\.\d+", line)[0]
        steps = (personal.Step(f, y - 1, v, y, k) for f in rules for v in range(y))
        step = next(step for step in steps if step.written(step.formula) == line)
        for to, rule in zip((step.u, step.v), rules[step.formula], strict=False):
            lines.append(f"g{to} = g{to} + {step.written(rule)}")
    body = "".join(f"        {line}\n" for line in [*lines, RETURN])
    return f"{forward}    def backward(grad):\n{body}\n    return h5, backward\n"


def marked(exercise, text, folder=Path("/nowhere"), repair=False, seconds=60):
    """The grade of this text, from this process. With 0 `seconds`, no faulty line is sought."""
    exercise = Assignment().exercise(exercise) if isinstance(exercise, str) else exercise
    outcomes = []
    mark(
        Task(with_answers(exercise), folder / exercise.file_name, text, repair=repair),
        outcomes.append,
        seconds,
    )
    return graded(exercise, outcomes)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()
