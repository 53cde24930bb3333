"""Typical wrong answers, three or more to each exercise. Each gets its cause as its hint."""

import re

import pytest

from minirc.course.exercises import personal
from minirc.course.exercises.catalogue import NAMES, built_in
from tests.support.students import RETURN, edited, marked, solution, solved

KEYS, SCALE = "mask[:, None, :]", " / x.shape[-1] ** 0.5"
ADD_AT = "np.add.at(grad_table, ids, grad)"
# For each exercise: the cause, and then the edits to the solution, as old, new, old, new ...
WRONG = {
    "derive_sigmoid": [
        ("upstream gradient left out", "grad * y", "y"),
        ("input and result confused", "grad * y * (1 - y)", "(x - x**2) * grad"),
        ("missing return", "return grad", "grad"),
        ("unknown name", "grad * y", "gard * y"),
        ("no primitive", "@primitive", ""),
        ("renamed or removed", "def sigmoid", "def logistic"),
        ("another forward", "np.exp(-x)", "np.exp(x)"),
    ],
    "derive_matmul": [
        ("transpose", "b.T", "b"),
        ("factors in the wrong order", "grad @ b.T", "b.T.dot(grad)"),
        ("wrong number of gradients", ", a.T @ grad", ""),
        ("gradients swapped", "grad @ b.T, a.T @ grad", "a.T @ grad, grad @ b.T"),
    ],
    "derive_embedding": [
        ("overwriting", ADD_AT, "grad_table[ids] += grad"),
        ("upstream gradient left out", "ids, grad)", "ids, 1)"),
        ("gradient of the wrong shape", "return grad_table", "return grad"),
        ("missing return", "return grad_table", f"return {ADD_AT}"),
    ],
    "write_heads": [
        (
            "reshape without a transpose",
            "length, heads, -1).transpose(0, 2, 1, 3)",
            "heads, length, -1)",
        ),
        ("heads interleaved", "heads, -1).transpose(0, 2, 1, 3)", "-1, heads).swapaxes(1, 3).mT"),
        ("wrong axis", "length, heads, -1", "length, 2, -1"),
        ("cut graph", "return x.reshape", "return x.data.reshape"),
    ],
    "debug_self_attention": [
        ("softmax over the wrong axis", "axis=2", "axis=0"),
        ("mask on the wrong axis", KEYS, "mask[:, :, None]"),
        ("no 1/√D", SCALE, ""),
        ("the mask does not reach the keys", f", mask={KEYS}", ""),
    ],
    "debug_cross_attention": [
        ("mask after the softmax", f", mask={KEYS})", f") * {KEYS}"),
        ("scores multiplied by the mask", f"scores, mask={KEYS}", f"{KEYS} * scores"),
        ("inverted mask", KEYS, f"~{KEYS}"),
        ("mask on the wrong axis", KEYS, "mask[:, :, None]"),
        ("mask without an axis for the queries", KEYS, "mask"),
    ],
    "debug_rms_norm": [
        ("cut graph", "(x * x)", "(x * x.data)"),
        ("cut graph", "(x * x)", "(x**2).detach()"),
        ("sum for mean", "(x * x).mean", "(x**2).sum"),
        ("shapes do not broadcast", ", keepdims=True", ""),
    ],
    "debug_ported_linear": [
        (
            "square matrix not transposed",
            "x @ weight.T",
            "x @ (weight.T if weight.shape[0] != weight.shape[1] else weight)",
        ),
        ("reshape for a transpose", "weight.T", "weight.reshape(*weight.shape[::-1])"),
        ("sizes of a product do not fit", "x @ weight.T", "weight @ x"),
        ("cut graph", "weight.T", "weight.data.T"),
    ],
    "write_lora": [
        ("wrong scale", "scale * change", "change"),
        ("another size for the rank", "down.shape[1]", "len(weight)"),
        ("sizes of a product do not fit", "(x @ down) @ up", "x @ up @ down"),
        ("cut graph", "(x @ down)", "(x @ down.data)"),
    ],
    "write_bpe_merge": [
        ("last token lost", "i < len(ids)", "i + 1 < len(ids)"),
        ("nothing merged", "tuple(ids[i : i + 2]) == pair", "pair == ids[i : i + 2]"),
        (
            "overlapping pairs",
            *("merged: list[int] = []", "merged, ids, pair = [], ids[::-1], pair[::-1]"),
            *("return merged", "return merged[::-1]"),
        ),
        ("missing return", "return merged", "pass"),
    ],
    "derive_max_pool": [
        ("tie", " / largest.sum(axis=1, keepdims=True)", ""),
        ("upstream gradient left out", "grad[:, None, :] * ", ""),
        ("shapes do not broadcast", "y[:, None, :]", "y"),
    ],
    "derive_softmax": [
        (
            "only the diagonal",
            "y * (grad - (grad * y).sum(axis=-1, keepdims=True))",
            "grad * (y - y * y)",
        ),
        ("sum over the wrong axis", "(grad * y).sum(axis=-1, keepdims=True)", "np.sum(y * grad)"),
        ("wrong axis", "y).sum(axis=-1, keepdims=True)", "y).sum(axis=-1)"),
        ("NaN", " - x.max(axis=-1, keepdims=True)", ""),
    ],
    "derive_cross_entropy": [
        ("constant factor", " / len(logits)", ""),
        ("upstream gradient left out", "grad * difference", "difference"),
        ("flipped sign", "grad * difference", "-grad * difference"),
        (
            "write in place",
            *("difference = np.exp(log_p)", "pass"),
            *("    def backward", "    difference = np.exp(log_p)\n\n    def backward"),
        ),
        ("NaN", "np.exp(log_p)", "np.exp(logits) / np.exp(logits).sum(1, keepdims=True)"),
    ],
    "derive_second_derivative": [
        ("flipped sign", "-2", "2"),
        (
            "missing factor",
            "grad * upstream * -2 * y * slope",
            "-2 * y * grad * upstream",
        ),
        ("upstream gradient left out", ", grad * slope", ", slope"),
    ],
    "write_masked_attention": [
        ("no 1/√D", SCALE, ""),
        ("the root of another size than D", SCALE, " / 3**0.5"),
        ("the root of another size than D", "x.shape[-1]", "x.shape[1]"),
        ("divided by √D once too often", " ** 0.5", ""),
        ("mask on the wrong axis", KEYS, "mask[:, :, None]"),
        (".T on a batch", "memory.mT", "memory.T"),
        ("wrong number of results", "memory, weights", "memory"),
        ("weights in a row with no key", f", mask={KEYS}", f" - 1e9 * ~{KEYS}"),
    ],
    "write_causal_attention": [
        ("later words are visible", "dtype=bool", "k=1, dtype=bool"),
        ("mask that is not boolean", ", dtype=bool", ""),
        ("mask on the wrong axis", KEYS, "mask[:, :, None]"),
        (".T on a batch", "x.mT", "x.T"),
        ("no 1/√D", SCALE, ""),
    ],
    "write_rotary": [
        (
            "rotated the wrong way",
            "a * cos - b * sin, a * sin + b * cos",
            "a * cos + b * sin, b * cos - a * sin",
        ),
        ("wrong frequencies", "2 * np.arange(half) / dim", "np.arange(half) / half / 2"),
        ("NumPy on a Tensor", "return concatenate", "return np.concatenate"),
        ("wrong axis", ", axis=-1", ""),
    ],
    "write_kv_cache": [
        ("no 1/√E", " / query.shape[-1] ** 0.5", " * 1"),
        ("right for some inputs only", "query.shape[-1] ** 0.5", "2"),
        (".T on a batch", "all_keys.mT", "all_keys.T"),
        ("an axis of size 1", "attended[:, 0]", "attended"),
        ("missing axis", "new[:, None, :]", "new"),
    ],
    "debug_scores": [
        ("constant factor", "grad @ keys / root", "grad @ keys"),
        ("transpose", "grad.T @", "grad @"),
        ("constant factor", "grad @ keys / root", "grad @ keys * root"),
        (
            "wrong partner",
            "grad @ keys / root, grad.T @ queries",
            "grad @ queries / root, grad.T @ keys",
        ),
    ],
    "debug_bigru": [
        (
            "the state reads padding",
            "h = where(mask[:, t, None], cell(x[:, t], h), h)",
            "h = cell(x[:, t], h)",
        ),
        ("shapes do not broadcast", "mask[:, t, None]", "mask[:, t]"),
        ("cut graph", "h), h)", "h), h.data); h = h.detach()"),
    ],
    "debug_backward": [
        ("wrong order", "reversed(order)", "sorted(order, key=lambda v: v is not output)"),
        ("gradient that does not arrive", "output.grad = 1.0", "pass"),
        ("inputs before outputs", "reversed(order)", "order"),
        ("overwriting", "grad +=", "grad ="),
    ],
    "write_top_p": [
        ("one token too few", "np.cumsum(ranked) - ranked", "np.cumsum(ranked)"),
        ("least likely first", "np.argsort(-probabilities)", "probabilities.argsort()"),
        ("left in sorted order", "kept[order] =", "kept ="),
        ("not normalized", " / kept.sum()", " * 1"),
    ],
    "write_perplexity": [
        ("overflow", " - logits.max(axis=-1, keepdims=True)", ""),
        ("padding counted", "targets >= 0", "targets >= -1"),
        ("mean of perplexities", "np.exp(losses[real].mean())", "np.mean(np.e ** losses[real])"),
        ("characters for bytes", "len(text.encode())", "len(list(text))"),
    ],
    "write_flops": [
        ("additions left out", "2 * rows * inner", "inner * rows"),
        ("half of attention", " + matmul_flops(length, length, dim)", ""),
        ("a pass left out", "3 * batch * forward", "batch * (forward + forward)"),
    ],
    "write_alibi": [
        ("slopes from 1", "np.arange(1, heads + 1)", "np.array(range(heads))"),
        ("flipped sign", "* distance,", "* distance.T,"),
        ("slopes on the wrong axis", "slopes[:, None, None]", "slopes[None]"),
    ],
    "write_linear_attention": [
        ("the past is forgotten", "return state + ", "return "),
        ("not normalized", " / (query * total).sum(axis=1, keepdims=True)", ""),
        ("shapes do not broadcast", ", keepdims=True", ""),
    ],
    "write_delta_rule": [
        ("nothing is erased", "(value - recalled)", "value"),
        ("cut graph", "* state).sum", "* state.detach()).sum"),
        ("shapes do not broadcast", "beta[:, None]", "beta"),
    ],
    "derive_layer_norm": [
        ("missing sum", "(grad * normal).sum(axis=0), grad.sum(axis=0)", "grad * normal, grad"),
        ("missing term", "return grad_x", "return grad * gain / sigma"),
        ("constant factor", "grad.sum(axis=0)", "grad.mean(axis=0)"),
        ("epsilon", "variance) / sigma", "variance) / x.std(axis=1, keepdims=True)"),
        ("wrong axis", ".sum(axis=0)", ".sum(axis=1)"),
    ],
    "derive_attention": [
        ("constant factor", "@ keys * scale", "@ keys"),
        ("transpose", "values.mT", "values.T"),
        ("transpose", "weights.mT @ grad", "weights @ grad"),
        ("softmax left out", "return grad_scores @ keys", "return grad_weights @ keys"),
    ],
    "write_bidaf": [
        (
            "padding in the max",
            "where(q_mask[:, None, :], s, -np.inf).max(axis=-1)",
            "s.max(axis=2)",
        ),
        ("mask on the wrong axis", "mask=q_mask[:, None, :]", "mask=q_mask[:, :, None]"),
        (".T on a batch", "q.mT", "q.T"),
        ("wrong axis", "c * b], axis=-1", "c * b], axis=1"),
    ],
    "write_coattention": [
        ("padding in the softmax over the context", "mask=c_mask[:, None, :]", "axis=-1"),
        ("mask on the wrong axis", "c_mask[:, None, :]", "c_mask[:, :, None]"),
        (".T on a batch", "c.mT", "c.T"),
    ],
    "write_online_softmax": [
        ("old sums not rescaled", "(largest - raised).exp()", "1"),
        ("NumPy on a Tensor", "= maximum(", "= __import__('numpy').maximum("),
        ("NaN", "(scores - raised).exp()", "scores.exp() / raised.exp()"),
    ],
    "write_pointer": [
        ("cut graph", "p_start[:, :, None]", "p_start.detach()[:, :, None]"),
        ("the mask does not reach the keys", ", mask=mask", ""),
        ("shapes do not broadcast", "(s @ w[1])[:, None, :]", "s @ w[1]"),
    ],
    "derive_gru_step": [
        ("missing term", "grad * z + (from_h", "0 + (from_h"),
        ("z and 1 - z swapped", "(h - n)", "(n - h)"),
        ("transpose", "w.mT", "w"),
        ("transpose", "u.mT", "u.T"),
    ],
}
PERSONAL = [
    ("upstream gradient left out", "g5 = grad", "g5 = np.ones_like(grad)"),
    ("transpose", "w.T", "w"),
    ("constant factor", "g0.sum(axis=0)", "g0.mean(axis=0)"),
    ("wrong number of gradients", RETURN, "return g0 @ w.T"),
    ("another forward", "h0 = x @ w + b", "h0 = x @ w - b"),
]


def diagnosed(grade):
    assert grade.status == "wrong"
    assert f"Likely cause: {grade.failed[0].cause}." in grade.hint
    return grade.failed[0].cause


def test_every_exercise_has_three_wrong_answers():
    assert {name for name, answers in WRONG.items() if len(answers) >= 3} == set(NAMES)


@pytest.mark.slow
@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_answer_is_told_its_cause(name):
    found = [diagnosed(marked(name, solution(name, *edits))) for _, *edits in WRONG[name]]
    assert found == [cause for cause, *_ in WRONG[name]]


@pytest.mark.slow
@pytest.mark.parametrize("name", personal.NAMES)
def test_a_wrong_answer_to_a_personal_exercise_is_told_its_cause(name):
    exercise = personal.generated(name, "", "ada")
    for cause, *edits in PERSONAL:
        assert diagnosed(marked(exercise, edited(solved(exercise.starter), *edits))) == cause


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_cases_catch_every_known_mistake_and_tell_it_from_the_others(name):
    for mistake, text in built_in(name).wrong_answers():
        grade = marked(name, text)
        assert mistake.cause in [outcome.cause for outcome in grade.failed], mistake


def test_a_missing_scale_does_not_look_like_rounding():
    grade = marked("write_masked_attention", solution("write_masked_attention", SCALE, ""))
    assert "The scores are 1.732 times the right ones, which is √D for D = 3" in grade.hint


def test_a_crash_has_its_line_and_is_not_called_a_broken_rule():
    text = solution("write_causal_attention", "x.shape[1]", "x.size[1]")
    hint = marked("write_causal_attention", text).hint
    assert hint.startswith("The layer does not run.\n  TypeError")
    assert "In line 19: visible = " in hint


def test_half_an_answer_earns_half_and_is_told_what_is_left():
    text = solution("write_heads", "batch, _, length, _ = x.shape", "raise NotImplementedError")
    grade = marked("write_heads", text)
    assert (grade.status, grade.points) == ("wrong", 5)
    assert "partly right: 5 of 10 points" in str(grade)
    assert "“split_heads”: passed.\nPart “merge_heads”: not written yet." in grade.hint


def test_where_the_sum_is_the_lesson_the_engine_does_not_do_it():
    grade = marked("derive_layer_norm", solution("derive_layer_norm", ".sum(axis=0)", ""))
    assert (diagnosed(grade), grade.points) == ("missing sum", 6)


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("derive_attention", "grad_scores.mT", "grad_scores", "transpose"),
        ("derive_attention", "values.mT", "values.T", "transpose"),
        ("derive_attention", "@ keys * scale", "@ keys / scale", "constant factor"),
        ("derive_embedding", ADD_AT, "grad_table[ids] += grad", "overwriting"),
    ],
)
def test_a_hint_has_the_line_and_only_on_request_the_repair(name, old, new, cause):
    text = re.sub("  # .*", "", solution(name, old, new)) + "import numpy as np"
    plain, asked = marked(name, text), marked(name, text, repair=True)
    assert new in text.split("\n")[plain.line - 1]
    assert (diagnosed(plain), plain.hint) == (cause, asked.hint)
    assert not any(words in str(plain) for words in (old, "missing term", "1/n"))
    assert old in asked.repair
    assert asked.repair in str(asked)


def test_a_hint_has_the_step_of_the_chain_rule():
    text = solution("derive_attention", "(grad_weights - ", "(grad_weights + ")
    hint = marked("derive_attention", text).hint
    assert "`grad_weights` (line 21) is the gradient of `weights`" in hint
    assert 'File "derive_attention.py", line 22\n' in hint


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [("grad * y", "gard * y", 18), ("grad * y", "grad * * y", 18), ("grad * y", "y * grad", None)],
)
def test_an_editor_is_told_the_line_and_what_was_printed(old, new, line):
    grade = marked("derive_sigmoid", solution("derive_sigmoid", old, new) + "print('In line 1')")
    assert (grade.line, grade.printed) == (line, "" if "* *" in new else "In line 1")


def test_a_hint_shows_the_start_of_what_was_printed():
    text = solution("derive_sigmoid", "grad * y", "print('seen', grad.shape, 'x' * 9999) or y")
    hint = marked("derive_sigmoid", text).hint
    assert "It printed:\nseen (2, 3)" in hint
    assert len(hint) < 2000
