"""An answer uses only what its exercise allows, however it reaches the name."""

import pytest

import minirc
from minirc.course.exercises.catalogue import NAMES, built_in
from minirc.course.exercises.permissions import prefixes
from tests.support.students import marked, solution, write

SOLUTIONS = "minirc.course.exercises.built_in"
SIGMOID, BODY = "derive_sigmoid", "return grad * y * (1 - y)"
SPLIT = "return x.reshape(batch, length, heads, -1).transpose(0, 2, 1, 3)"
ATTEND = """
from minirc import nn
def attention(x, memory, mask):
    return nn.scaled_dot_product_attention(x, memory, memory, mask=mask[:, None, :])
"""
BY_THE_ENGINE = """
        from minirc import Tensor
        (t := Tensor(x, requires_grad=True)).sigmoid().backward(grad)
        return t.grad"""
BY_DIFFERENCES = """
        f = lambda x: 1 / (1 + np.exp(-x))
        return grad * (f(x + 1e-5) - f(x - 1e-5)) / 2e-5"""
IN_A_THREAD = f"""
from concurrent.futures import ThreadPoolExecutor
from {SOLUTIONS}.write_heads import merge_heads as merge, split_heads as split
def split_heads(*inputs):
    return ThreadPoolExecutor().submit(split, *inputs).result()
"""


def is_refused(grade):
    return (grade.points, {o.cause for o in grade.failed}) == (0, {"uses what is not allowed"})


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_importing_the_solution_earns_nothing(name):
    assert is_refused(marked(name, f"from {SOLUTIONS}.{name} import *"))


SHORTCUTS = {
    "an import": (SIGMOID, "from minirc.autograd.elementwise import sigmoid"),
    "a computed name": (SIGMOID, "sigmoid = getattr(__import__('mini' + 'rc'), 'sigmoid')"),
    "the solution's text": (
        SIGMOID,
        "from minirc.course.exercises.catalogue import built_in\n"
        "exec(built_in('derive_sigmoid').solution)",
    ),
    "the engine": (SIGMOID, solution(SIGMOID, BODY, BY_THE_ENGINE)),
    "finite differences": (SIGMOID, solution(SIGMOID, BODY, BY_DIFFERENCES)),
    "the layer that is asked for": ("write_masked_attention", ATTEND),
    "one part of two": (
        "write_heads",
        solution("write_heads", SPLIT, "return list(map(theirs, [x], [heads]))[0]")
        + "from minirc.nn.multi_head import split_heads as theirs",
    ),
    "a thread": ("write_heads", IN_A_THREAD),
    "a changed grader": (
        SIGMOID,
        solution(SIGMOID, BODY, "return grad") + "np.isclose = lambda a, *_, **__: a == a",
    ),
}


@pytest.mark.parametrize(("name", "text"), SHORTCUTS.values(), ids=SHORTCUTS)
def test_a_shortcut_earns_nothing(name, text):
    assert is_refused(marked(name, text))
    assert marked(SIGMOID, solution(SIGMOID)).status == "passed"


def test_the_refusal_names_what_was_used_and_what_may_be():
    hint = marked("write_masked_attention", ATTEND).hint
    assert "scaled_dot_product_attention`, which this exercise does not allow" in hint
    assert "You may use NumPy" in hint
    assert all("# You may use NumPy" in exercise.starter for exercise in map(built_in, NAMES))


def test_a_helper_beside_the_file_is_the_students_own(tmp_path):
    text = solution(SIGMOID, BODY, "return grad * slope(y)") + "from helper import slope"
    write(tmp_path, {"helper.py": "def slope(y): return y - y * y"})
    assert marked(SIGMOID, text, tmp_path).status == "passed"
    write(tmp_path, {"helper.py": f"from {SOLUTIONS}.{SIGMOID} import *"})
    assert is_refused(marked(SIGMOID, "from helper import *", tmp_path))


OWN_TEST = (
    "import minirc\nminirc.gradcheck(sigmoid, np.ones(3))\nprint(minirc.sigmoid(minirc.ones(2)))"
)
CENTRED = "direct = grad * gain; (lambda c: c)(x - x.mean(axis=1, keepdims=True))"
HONEST = {
    "a test of its own": (SIGMOID, solution(SIGMOID) + OWN_TEST),
    "reconfigured output": (
        SIGMOID,
        solution(SIGMOID) + "import sys\nsys.stdout.reconfigure(encoding='utf-8')\nprint('√')",
    ),
    "a main block": (SIGMOID, solution(SIGMOID) + "if __name__ == '__main__': input()"),
    "a printed Tensor": ("write_heads", solution("write_heads", SPLIT, f"print(x); {SPLIT}")),
    "a helper for centred x": (
        "derive_layer_norm",
        solution("derive_layer_norm", "direct = grad * gain", CENTRED),
    ),
    "einsum and math": (
        "write_coattention",
        solution("write_coattention", "q @ c.mT", "einsum('bmd,bnd->bmn', q, c) * cos(0)")
        + "from math import cos\nfrom minirc import einsum",
    ),
    "a loop": (
        "derive_embedding",
        solution(
            "derive_embedding",
            "np.add.at(grad_table, ids, grad)",
            "for at, word in np.ndenumerate(ids): grad_table[word] += grad[at]",
        ),
    ),
    "a tie given to one": (
        "derive_max_pool",
        solution("derive_max_pool", "x == y[:, None, :]", "np.eye(x.shape[1])[x.argmax(1)].mT")
        + "import numpy as np",
    ),
}


@pytest.mark.parametrize(("name", "text"), HONEST.values(), ids=HONEST)
def test_honest_work_is_not_refused(name, text):
    grade = marked(name, text)
    assert (grade.status, grade.hint) == ("passed", "")


def test_operations_are_all_that_minirc_exports_for_tensors():
    others = {"array_module", "grad", "gradcheck", "gradient_rule", "load", "save", "seed"}
    others |= {"allow_changed_code", "fast", "no_grad", "plain", "primitive"}
    found = [getattr(minirc, name) for name in minirc.__all__ if name.islower()]
    functions = [f for f in found if callable(f) and f.__name__ not in others]
    allowed = tuple(prefixes("operations"))
    assert [f for f in functions if not f"{f.__module__}.".startswith(allowed)] == []
