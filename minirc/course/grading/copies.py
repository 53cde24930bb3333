"""Answers that are the same in all but comments and layout. They are listed, and cost nothing."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from minirc.course.exercises.sources import bare
from minirc.course.grading.classroom import Student

# Two students who work apart often write the same line or two. These are the fewest names, numbers
# and signs, beyond the starter's, that say more: in one answer, and in all of a student's.
TELLING_ANSWER, TELLING_SUBMISSION = 40, 80


def identical(students: Sequence[Student]) -> list[str]:
    """A line for each group of students, with the exercises in which they agree."""
    by_answers: dict[frozenset[tuple[str, tuple[str, ...]]], set[str]] = defaultdict(set)
    for student in students:
        sizes = {
            (each.exercise.name, code): (
                _tokens(code) - _tokens(bare(each.exercise.starter))
            ).total()
            for each in student.marked
            if (code := bare(each.code))
        }
        telling = [[answer] for answer, size in sizes.items() if size >= TELLING_ANSWER]
        if sum(sizes.values()) >= TELLING_SUBMISSION:
            telling.append([answer for answer, size in sizes.items() if size])
        for answers in telling:
            by_answers[frozenset(answers)].add(student.submission.label)
    by_group: dict[str, set[str]] = defaultdict(set)
    for shared, labels in by_answers.items():
        if len(labels) > 1:
            by_group[", ".join(sorted(labels))] |= {name for name, _ in shared}
    return [f"{group}: {', '.join(sorted(names))}" for group, names in sorted(by_group.items())]


def _tokens(lines: Iterable[str]) -> Counter[str]:
    return Counter(re.findall(r"\w+|\S", "\n".join(lines)))
