"""Exercises: what they are made of, and how one student's answers are marked.

cases.py           an exercise is parts, and a part is calls with the answers that they should give
exercise_file.py   reads the one file that holds an exercise, with its solution and its cases
built_in/          minirc's own such files, which catalogue.py puts in order
personal.py        two more on the chain rule, generated for each student
variants.py        each student's own variant of attention
variant_exercises.py  three more personal exercises, on that variant
answer_key.py      runs a solution once, so that marking needs only its numbers
marking.py         holds a student's function to one case
steps.py           follows a long backward, to give credit for each step
isolation.py       keeps a crash to the part that it belongs to
permissions.py     sees what a student's function calls
worker.py          marks one file, part by part
supervisor.py      does so in another process, within limits of time and memory
scoring.py         from the parts' outcomes to a status, points and a hint
assignment.py      a choice of exercises, and the file exercises.json that stores it
folder.py          a student's folder
notebook.py        `check` in a running notebook
cells.py           finds an answer among a notebook's cells

Setting a course and grading a whole class are in ../grading/.
"""

from minirc.course.exercises.cases import (
    attention_rules,
    attention_values,
    by_argument,
    call,
    calls,
    layer,
    lengths,
    mistake,
    normal,
    part,
    values,
)
from minirc.course.exercises.notebook import check, starter

__all__ = [
    "attention_rules",
    "attention_values",
    "by_argument",
    "call",
    "calls",
    "check",
    "layer",
    "lengths",
    "mistake",
    "normal",
    "part",
    "starter",
    "values",
]
