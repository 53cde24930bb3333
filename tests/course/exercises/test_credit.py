"""A part fails only for its own fault."""

import re

import pytest

from minirc.cli import main
from minirc.course.exercises import cases, personal
from minirc.course.exercises.assignment import Assignment
from minirc.course.exercises.catalogue import NAMES, built_in
from tests.support.students import RETURN, UNWRITTEN, edited, marked, solution, solved, write

BOTH = "return grad @ b.T, a.T @ grad"
NEXT_LINE = "\n        "


@pytest.mark.parametrize(
    ("backward", "right"),
    [
        ("return grad @ b.T, a @ grad", "a"),
        ("return grad @ b.T, None", "a"),
        ("return grad @ b.T, ...", "a"),
        ("return grad @ b.T", "a"),
        ("return [grad @ b.T, grad]", "a"),
        ("return grad @ b, a.T @ grad", "b"),
        ("da, db = gard @ b.T, a.T @ grad; return da, db", "b"),
        ("db = a @ grad; db *= 1; da = grad @ b.T; return da, db", "a"),
        ("return grad @ b.T, a.T @ grad, None", ""),
        ("unused = 1 / 0; return grad @ b.T, a.T @ grad", ""),
    ],
)
def test_one_gradient_counts_whatever_the_other_does(backward, right):
    grade = marked("derive_matmul", solution("derive_matmul", BOTH, backward))
    assert "".join(p.name[-1] for p, outcome in grade.parts if outcome.status == "passed") == right


def test_the_part_that_crashes_is_told_its_line():
    hint = marked("derive_matmul", solution("derive_matmul", "a.T @", "a.t @")).hint
    assert "line 15\n    return grad @ b.T, a.t @" in hint


def test_a_guard_leaves_each_variable_in_its_scope():
    body = "kept['a'] = [b for b in [a]][0]; return grad @ b.T, kept['a'].T @ grad"
    text = solution(
        "derive_matmul", BOTH, body, "    def backward", "    kept = {}\n    def backward"
    )
    assert marked("derive_matmul", text).points == 10


def test_a_crash_hides_no_forbidden_call():
    cheat = "import minirc; return (minirc.Tensor(grad) @ b.T).numpy(), 1 / 0"
    assert marked("derive_matmul", solution("derive_matmul", BOTH, cheat)).points == 0


def test_what_fails_beside_the_answer_costs_nothing():
    test = "import minirc, numpy\nminirc.gradcheck(matmul, numpy.eye(2), numpy.ones((2, 2)))"
    text = solution("derive_matmul", "from minirc", "import not_installed\nfrom minirc")
    assert marked("derive_matmul", f"{text}\n{test}").points == 10
    assert marked("derive_matmul", f"{edited(text, 'a.T @', '-a.T @')}\n{test}").points == 5
    grade = marked("derive_matmul", solution("derive_matmul", "Backward, primitive", "primitve"))
    assert (grade.status, grade.hint[:11]) == ("error", "ImportError")


@pytest.mark.slow
def test_a_loop_in_one_function_leaves_the_other_its_points(tmp_path, capsys):
    text = solution("write_heads", "return x.reshape(", "while True: x.reshape(")
    main(
        [
            "exercises",
            "check",
            str(write(tmp_path, {"write_heads.py": text})),
            "write_heads",
            "--timeout=1",
        ]
    )
    assert "“split_heads”: failed.\n    Part “merge_heads”: passed" in capsys.readouterr().out


def failed(exercise, text):
    grade = marked(exercise, text)
    return {part.name: outcome for part, outcome in grade.parts if outcome.status != "passed"}


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_one_planted_fault_costs_one_part(name):
    """Those of derive_matmul are two faults each: they rewrite both gradients."""
    for mistake, text in built_in(name).wrong_answers():
        assert len(failed(name, text)) == (2 if name == "derive_matmul" else 1), mistake


SCALE, STEP = " / x.shape[-1] ** 0.5", "before_z = grad * (h - n) * z * (1 - z)"


@pytest.mark.parametrize(
    ("name", "edits", "points", "as_first_set"),
    [
        ("write_masked_attention", (SCALE, ""), 5, 5),
        ("write_masked_attention", (SCALE, " * x[..., :1]"), 5, 5),
        ("write_bidaf", ("c * b]", "b + 0 * c]"), 4, 0),
        ("write_bidaf", ("c * b]", "b + 0 * c]", ", mask=c_mask", ""), 0, 0),
        ("write_kv_cache", ("[cache, new[:, None, :]]", "(new[:, None], cache)"), 7, 0),
        ("derive_softmax", ("return y * (", "return -y * ("), 3, 0),
        ("derive_softmax", ("return y * (", "return 0 * ("), 0, 0),
        ("derive_attention", ("grad_scores = weights", "grad_scores = 2 * weights"), 6, 2),
        ("derive_gru_step", (STEP, "before_z = (h - n) * grad"), 8, 0),
    ],
)
def test_a_fault_is_charged_once_unless_the_work_was_set_before(name, edits, points, as_first_set):
    grade = marked(name, text := solution(name, *edits))
    assert (grade.status, grade.points) == ("wrong", points)
    assert ("cost an earlier part" in grade.hint) == (points > as_first_set)
    assert marked(Assignment(edition=1).exercise(name), text).points == as_first_set


def lines_of(text):
    """The line of the backward for each part of derive_personal."""
    found = re.findall(r"(?m)^ +(g(\d) = g\2 \+ .*?g(\d).*)$", text)
    return {f"from h{y} to h{u}": line for line, u, y in found}


@pytest.mark.parametrize("count", [1, pytest.param(8, marks=pytest.mark.slow)])
def test_a_dropped_constant_costs_its_own_step(count):
    for student in range(count):
        exercise = personal.generated("derive_personal", "", f"s{student}")
        answer = solved(exercise.starter)
        lines = lines_of(answer)
        assert len(lines) == 6
        for part, line in lines.items():
            wrong = re.sub(r"\d\.\d+", "1", line, count=1)
            wrong = wrong if wrong != line else f"{line} / 2"
            outcomes = failed(exercise, edited(answer, line, wrong))
            assert list(outcomes) == [part], (student, wrong)
            assert part.replace("to", "back to") in outcomes[part].hint


def test_steps_count_under_any_names_and_in_one_expression():
    exercise = personal.generated("derive_personal", "", "ada")
    answer = edited(solved(exercise.starter), "g5 = grad", "g5 = np.array(grad)")
    first, second, *_, last = lines_of(answer).values()
    inline = second.replace("g4", f"({first.partition('+ ')[2]})")
    text = re.sub(r"\bg(\d)", r"d_\1", edited(answer, second, inline, last, f"{last} * -1"))
    [(part, outcome)] = failed(exercise, text).items()
    assert part == "from h1 to h0"
    assert "h1 = h0 - 1.65 * h0.mean" in outcome.hint


def test_a_right_answer_earns_all_even_if_its_steps_cannot_be_seen():
    exercise = personal.generated("derive_personal", "", "ada")
    plain_only = "g5 = grad; assert type(grad) is np.ndarray"
    assert failed(exercise, edited(solved(exercise.starter), "g5 = grad", plain_only)) == {}


def test_a_step_is_told_its_line_and_its_cause():
    exercise = personal.generated("derive_personal", "", "ada")
    answer = solved(exercise.starter)
    first = lines_of(answer)["from h5 to h4"]
    for sign, cause in {"-": "flipped sign", "+ 2 *": "constant factor"}.items():
        wrong = first.replace("+", sign, 1)
        [outcome] = failed(exercise, edited(answer, first, wrong)).values()
        assert (outcome.cause, wrong in outcome.hint) == (cause, True)


def test_half_a_backward_earns_its_steps():
    exercise = personal.generated("derive_personal", "", "ada")
    first, second, *_ = lines_of(solved(exercise.starter)).values()

    def begun(*lines):
        body = NEXT_LINE.join(["g5, g4, g3 = grad, 0, 0", *lines, UNWRITTEN])
        return marked(exercise, edited(exercise.starter, UNWRITTEN, body))

    assert begun(first, second).points == 3
    assert {outcome.status for outcome in begun(first, second).failed} == {"not started"}
    assert "from h4 back to h3 is wrong" in begun(first, "g3 = g4 * h3 * 7").hint


def test_the_last_step_counts_by_argument():
    exercise = personal.generated("derive_personal", "", "ada")
    text = edited(solved(exercise.starter), RETURN, RETURN.replace("w.T", "w"))
    assert list(failed(exercise, text)) == ["from h0 to x"]
    text = edited(exercise.starter, UNWRITTEN, "return 0 * x, 0 * w, 0 * b")
    assert marked(exercise, text).points == 0


@pytest.mark.parametrize(("first", "second", "points"), [(2, 2, 5), (2, -1, 0)])
def test_two_different_factors_are_two_mistakes(first, second, points):
    backward = f"return {first} * grad @ b.T, {second} * a.T @ grad"
    assert marked("derive_matmul", solution("derive_matmul", BOTH, backward)).points == points


@pytest.mark.parametrize(
    ("result", "points"), [("n**2", 1), ("n**2 + 1e-4", 1), ("n**2 - 1", 0), ("n * (n - 1)", 0)]
)
def test_a_count_has_to_be_exact(result, points):
    parts = (cases.part("the count", 1, cases.values("count", 4096)),)
    exercise = cases.Exercise("count", "easy", "", (), parts, "def count(n): return n * n")
    assert marked(exercise, f"def count(n): return {result}").points == points
