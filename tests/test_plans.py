"""No plan in the instructor's guide uses what it has not yet taught."""

import re
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent.parent / "tutorials"
LESSONS = {str(int(p.name[:2])): p.read_text("utf-8") for p in FOLDER.glob("[0-9]*.py")}


def items(cell):
    return [
        re.sub(r"\[(.*)\]\(.*\)", r"\1", item) for item in re.findall(r'".*?"|[^, ][^,]*', cell)
    ]


def rows(text):
    lines = re.findall(r"^\|(.*)\|$", text, re.MULTILINE)[2:]
    return [[items(cell.strip()) for cell in line.split("|")] for line in lines]


*PLANS, TABLE = (FOLDER / "guide/plans.md").read_text("utf-8").split("\n## ")[1:]
NEEDS = {name: needs for names, needs in rows(TABLE) for name in names}
for number in sorted(LESSONS, key=int):
    for exercise in re.findall(r"`(?:derive|write|debug)_\w+`", LESSONS[number]):
        NEEDS.setdefault(exercise, [number])


def all_needs(name):
    return {lesson for need in NEEDS[name] for lesson in (need, *all_needs(need))}


def cited(text):
    text = re.sub(r"\n#? ?", " ", text)
    lists = re.findall(r"[Ll]essons? (\d+(?:(?:,|,? and| to) \d+)*)", text)
    return set(re.findall(r"\d+", " ".join(lists)))


@pytest.mark.parametrize("plan", PLANS, ids=lambda plan: plan.partition("\n")[0])
def test_a_plan_uses_only_what_it_has_taught(plan):
    taught, handed_out = set(), set()
    for _, lessons, reading, left_out, homework, due in rows(plan):
        assert set(due) <= handed_out
        handed_out = handed_out - set(due) | set(homework)
        for name in reading + lessons + homework:
            assert all_needs(name) <= taught, name
            taught.add(name)
        for heading in left_out:
            assert any(f"# ## {heading[1:-1]}\n" in LESSONS[lesson] for lesson in lessons)
    assert not handed_out or plan.startswith("One afternoon")


def test_a_term_teaches_every_lesson():
    assert {lesson for row in rows(PLANS[-1]) for lesson in row[1]} == LESSONS.keys()


@pytest.mark.parametrize("number", LESSONS)
def test_a_lesson_needs_each_earlier_lesson_that_it_cites(number):
    assert {n for n in cited(LESSONS[number]) if int(n) < int(number)} <= all_needs(number)


@pytest.mark.parametrize("number", [n for n in LESSONS if "minirc.fast()" in LESSONS[n]])
def test_fast_is_explained_before_it_is_used(number):
    before = LESSONS[number].partition("\n@minirc.fast()")[0]
    assert "`with minirc.fast():`" in "".join([before, *map(LESSONS.get, all_needs(number))])


@pytest.mark.parametrize("track", ["Gradients", "Readers", "Transformers"])
def test_an_assignment_needs_the_lessons_and_exercises_that_it_names(track):
    page = (FOLDER / f"guide/{track.lower()}.md").read_text("utf-8")
    text = page.split("\n## The assignment")[1].split("\n## ")[0]
    exercises = [f"`{name}`" for name in re.findall(r"^(\w+) = \d+$", text, re.MULTILINE)]
    used = cited(text) | {lesson for name in exercises for lesson in NEEDS.get(name, ())}
    assert used
    assert used <= all_needs(f"{track} assignment")
