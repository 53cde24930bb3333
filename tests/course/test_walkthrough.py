"""`minirc walkthrough`: its numbers, redone in bare NumPy, and its three ways of showing them."""

import json
import re
import unicodedata
from html.parser import HTMLParser

import numpy as np
import pytest

from minirc import Tensor, nn
from minirc.cli import main
from minirc.course.walkthrough.computation import walk
from minirc.course.walkthrough.lesson import number
from minirc.course.walkthrough.steps import lesson

SETTINGS = [
    ("Let's explore and discover the world", 16, 4),
    ("one", 1, 1),
    ("the the cat saw the dog", 3, 3),
    (" ".join(f"word{i}" for i in range(20)), 130, 2),
    ("自然语言处理很有趣也很难 cafe\u0301 שלום \x1b[31m " + "long" * 40, 6, 2),
]
every_setting = pytest.mark.parametrize(("sentence", "dim", "heads"), SETTINGS, ids=range(5))


def run(capsys, sentence, dim, heads, *more):
    flags = ["--sentence", sentence, "--dim", str(dim), "--heads", str(heads), *more]
    assert main(["walkthrough", *flags]) == 0
    return capsys.readouterr().out


def attend(x, w_q, w_k, w_v, heads, scaled=True):
    parts = [np.hsplit(x @ w, heads) for w in (w_q, w_k, w_v)]
    weights, outputs = [], []
    for q, k, v in zip(*parts, strict=True):
        powers = np.exp(q @ k.T / (np.sqrt(q.shape[1]) if scaled else 1))
        weights.append(powers / powers.sum(axis=1, keepdims=True))
        outputs.append(weights[-1] @ v)
    return np.array(weights), np.hstack(outputs)


@every_setting
def test_the_json_can_be_redone_as_homework(capsys, sentence, dim, heads):
    result = json.loads(run(capsys, sentence, dim, heads, "--json"))
    assert result["words"] == sentence.split()
    for stage, count in zip(result["stages"], (1, 1, heads), strict=True):
        given = [np.array(stage[name]) for name in ("x", "w_q", "w_k", "w_v")]
        weights, output = attend(*given, count, scaled=stage["name"] != "basic")
        np.testing.assert_allclose(np.array(stage["weights"]), weights, atol=1e-12, strict=True)
        np.testing.assert_allclose(np.array(stage["output"]), output, atol=1e-12, strict=True)
    basic, scaled, multi_head = (np.array(stage["x"]) for stage in result["stages"])
    np.testing.assert_allclose(scaled, nn.SinusoidalPositions(dim)(Tensor(basic[None])).data[0])
    np.testing.assert_array_equal(multi_head, scaled)


def test_the_gradient_in_the_json_is_the_slope_of_its_loss():
    stage = walk().as_json()["stages"][1]
    x, *matrices = (np.array(stage[name]) for name in ("x", "w_q", "w_k", "w_v"))

    def loss(x):
        return (attend(x, *matrices, heads=1)[1][stage["loss_word"]] ** 2).sum() / 2

    step = 1e-6 * np.random.default_rng(0).normal(size=x.shape)
    assert stage["loss"] == pytest.approx(loss(x))
    assert (step * stage["gradients"]["x"]).sum() == pytest.approx(
        (loss(x + step) - loss(x - step)) / 2
    )


def test_the_third_stage_is_the_multi_head_layer_before_its_last_projection():
    result, layer = walk(), nn.MultiheadAttention(16, 4)
    linears = (layer.query, layer.key, layer.value, layer.output)
    for linear, weight in zip(
        linears, (result.w_q, result.w_k, result.w_v, np.eye(16)), strict=True
    ):
        linear.weight.data, linear.bias = weight, None
    output, weights = layer(Tensor(result.multi_head.x[None]))
    np.testing.assert_allclose(output.data[0], result.multi_head.output)
    np.testing.assert_allclose(weights.data[0], result.multi_head.weights)


def test_a_repeated_word_is_told_apart_only_by_its_position():
    result = walk("the cat saw the dog")
    np.testing.assert_allclose(result.basic.output[0], result.basic.output[3])
    assert abs(result.scaled.output[0] - result.scaled.output[3]).max() > 1e-3


@every_setting
def test_every_sum_by_hand_comes_to_the_entry_that_is_marked(sentence, dim, heads):
    chapters = lesson(walk(sentence, dim, heads)).chapters
    *steps, check = (step for chapter in chapters for step in chapter.steps)
    assert len(steps) == 20
    for step in steps:
        [entry] = [matrix.values[matrix.worked] for matrix in step.matrices if matrix.worked]
        assert step.by_hand[-1].endswith(f"= {number(entry)}"), step.title
    measured, claimed = (float(line.split()[-1]) for line in check.by_hand[:2])
    assert measured == pytest.approx(claimed, abs=2e-8)


@every_setting
def test_the_printed_terms_add_up_to_the_printed_result(sentence, dim, heads):
    chapters = lesson(walk(sentence, dim, heads)).chapters
    sums = [s.by_hand for c in chapters for s in c.steps if "×" in "".join(s.by_hand[1:2])]
    assert len(sums) == 13
    for _, terms, result, *_ in sums:
        arithmetic = re.sub(r" from \d+ more terms", "", terms[2:]).replace("×", "*")
        total = eval(re.sub(r"√(\d+)", r"\1**0.5", arithmetic))
        assert total == pytest.approx(float(result.split()[-1]), abs=2e-3)


@every_setting
def test_the_text_fits_80_columns_and_holds_no_control_character(capsys, sentence, dim, heads):
    text = run(capsys, sentence, dim, heads)
    assert len(re.findall(r"\*-?\d", text)) == 20  # each step's marked entry is in view
    for line in text.split("\n"):
        wide = sum(unicodedata.east_asian_width(c) == "W" for c in line)
        assert len(line) + wide - line.count("\u0301") <= 80
        assert line.isprintable()


def test_the_default_text_labels_the_layers_weights_by_word_and_calls_them_random(capsys):
    assert main(["walkthrough"]) == 0
    text = " ".join(capsys.readouterr().out.split())
    first_row = " ".join(map(number, walk().basic.weights[0, 0]))
    assert f"Let's explore and discover the world 0 Let's {first_row} 1 explore" in text
    assert re.search(r"are random .* means nothing yet", text)


def test_the_seed_decides_the_numbers(capsys):
    first, again, other = (run(capsys, "a b", 4, 2, "--json", "--seed", seed) for seed in "112")
    assert first == again != other


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.texts.append(data)


def test_the_page_holds_every_number_keeps_markup_as_text_and_loads_nothing(capsys, tmp_path):
    sentence, path = "<script> &amp; 中文 می\u200cروم <img", tmp_path / "new" / "page.html"
    assert run(capsys, sentence, 4, 2, "--html", str(path)) == ""
    page = Page(path)
    assert set(sentence.split()) <= set(page.texts)
    assert "img" not in page.tags
    assert all(
        v.startswith(("#", "data:")) for name, v in page.attributes if name in ("href", "src")
    )
    steps = [step for chapter in lesson(walk(sentence, 4, 2)).chapters for step in chapter.steps]
    cells = [text.lstrip("*") for text in page.texts if re.fullmatch(r"\*?-?\d+\.\d{4}", text)]
    assert cells == [number(v) for step in steps for m in step.matrices for v in m.values.flat]
    assert {line for step in steps for line in [step.equation, *step.by_hand]} <= set(page.texts)


def test_the_heads_of_a_step_share_one_colour_scale(capsys, tmp_path):
    run(capsys, "a b c", 6, 3, "--html", str(tmp_path / "page"))
    page = (tmp_path / "page").read_text(encoding="utf-8")
    for step in ("3.2", "3.3"):
        screen = re.search(f'(?s)id="{step}">.*?</section>', page)[0]
        shades, sizes = np.array(re.findall(r'--a:(.*?)">\*?-?(.*?)<', screen), float).T
        assert len(shades) == 27
        np.testing.assert_allclose(shades, sizes / sizes.max(), atol=0.006)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--heads", "3"], "--heads 3 does not divide --dim 16.*can be 1, 2, 4, 8, 16"),
        (["--sentence", " \t"], "--sentence is blank"),
        (["--sentence", "a " * 65], "65 words and the limit is 64"),
        (["--dim", "1000000000"], "--dim is 1,000,000,000.* 1 to 512"),
        (["--dim", "64", "--heads", "64"], "--heads is 64.* 1 to 32"),
        (["--html", "."], "cannot write"),
    ],
)
def test_what_cannot_be_shown_is_refused_with_its_mend(capsys, flags, message):
    assert main(["walkthrough", *flags]) == 1
    out, err = capsys.readouterr()
    assert out == ""
    assert re.search(message, err)
