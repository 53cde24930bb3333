"""A lesson as text for a terminal of 80 columns."""

from collections.abc import Iterator, Sequence

from minirc.course.walkthrough.lesson import Lesson, Matrix, Step, number, width

COLUMNS = 80


def as_text(lesson: Lesson) -> str:
    blocks = [lesson.title.upper(), *map(_wrap, lesson.introduction)]
    for part, chapter in enumerate(lesson.chapters, start=1):
        rule = "=" * COLUMNS
        blocks += [f"\n{rule}\nPart {part}. {chapter.title}\n{rule}", _wrap(chapter.introduction)]
        for count, step in enumerate(chapter.steps, start=1):
            blocks.append(f"--- {part}.{count} {step.title} ".ljust(COLUMNS, "-"))
            blocks += _step(step, lesson.words)
    return "\n\n".join(blocks)


def _step(step: Step, words: Sequence[str]) -> Iterator[str]:
    yield _wrap(step.why)
    yield _wrap(step.equation, "    ") + "\n" + _wrap(f"Shapes: {step.shapes}", "    ")
    for matrix in step.matrices:
        yield "\n".join([matrix.caption, *_table(matrix, words)])
    yield "\n".join(["By hand:", *(_wrap(line, "    ", "      ") for line in step.by_hand)])


def _table(matrix: Matrix, words: Sequence[str]) -> Iterator[str]:
    """The matrix, in as many blocks of columns as it takes."""
    names = ["", *(f"{row:>2} {word}" for row, word in enumerate(words))]
    margin = max(map(width, names))
    start = [name + " " * (margin - width(name)) for name in names]
    lines = start
    for column, heading in enumerate(matrix.columns(words)):
        cells = [heading] + [
            "*" * ((row, column) == matrix.worked) + number(value)
            for row, value in enumerate(matrix.values[:, column])
        ]
        size = max(8, *(width(cell) + 1 for cell in cells))
        if width(lines[0]) + size > COLUMNS:
            yield from lines
            lines = start
        lines = [a + " " * (size - width(b)) + b for a, b in zip(lines, cells, strict=True)]
    yield from lines


def _wrap(text: str, indent: str = "", later: str | None = None) -> str:
    """As textwrap.fill, which would take a Chinese character to be one column wide."""
    first, *others = text.split(" ")
    lines = [indent + first]
    for word in others:
        if width(lines[-1]) + 1 + width(word) <= COLUMNS:
            lines[-1] += " " + word
        else:
            lines.append((indent if later is None else later) + word)
    return "\n".join(lines)
