from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

import minirc
from minirc.viz import answer_figures as figures
from minirc.viz.figures import render
from tests.support.readers import tiny_reader

CONTEXT, QUESTION = "<b> cost $5 or $x^$ in 中 and Αθήνα", "Was it $5 or $6_?"


@pytest.fixture
def explanation():
    return tiny_reader().explain(CONTEXT, QUESTION)


def drawn(figure):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        svg = ElementTree.fromstring(render(figure, "svg"))
    return [node.text for node in svg.iterfind(".//{*}text")]


def grounds(figure):
    return np.array([text.get_bbox_patch().get_facecolor() for text in figure.axes[0].texts])


def test_the_passage_is_drawn_as_written_with_its_answer_marked(explanation):
    figure = figures.passage_figure(explanation)
    assert drawn(figure) == [*explanation.tokens.words, QUESTION]
    first, last = explanation.span
    assert np.flatnonzero(grounds(figure)[:, 3]).tolist() == list(range(first, last + 1))


def test_the_distributions_and_the_spans_are_the_explanations(explanation):
    figure = figures.distributions_figure(explanation)
    assert QUESTION in drawn(figure)
    for axes, p in zip(figure.axes, (explanation.p_start, explanation.p_end), strict=True):
        np.testing.assert_array_equal(axes.patches[0].get_data().values, p)

    figure, spans = figures.spans_figure(explanation), [explanation.answer, *explanation.next_best]
    assert {span.text for span in spans} <= set(drawn(figure))
    assert [bar.get_width() for bar in figure.axes[0].patches] == [s.probability for s in spans]


def test_a_map_is_drawn_by_weight_or_by_weight_times_gradient(explanation):
    attention = explanation.main_map
    for gradient, values in ((False, attention.weights), (True, attention.weight_times_gradient)):
        image = figures.attention_figure(attention, gradient=gradient).axes[0].images[0]
        np.testing.assert_array_equal(image.get_array(), values)

    attention.gradient[3] = [1, -1] + [0] * (len(attention.columns) - 2)
    figure = figures.word_figure(attention, 3, gradient=True)
    assert drawn(figure)[: len(attention.columns)] == attention.columns
    (red, _, blue, alpha) = grounds(figure).T
    assert np.sign(blue - red)[:2].tolist() == [1, -1]
    assert not alpha[2:].any()


def test_each_word_stands_over_its_most_attended_question_word(explanation):
    expected = [word for *pair, _ in explanation.most_attended() for word in pair]
    assert drawn(figures.most_attended_figure(explanation))[: len(expected)] == expected
    with pytest.raises(minirc.InputError, match="does not attend to the question"):
        figures.most_attended_figure(explanation, explanation.maps[1])


def test_a_word_without_weight_is_not_named_as_the_most_attended(explanation):
    attention = explanation.main_map
    attention.weights[0] = 0
    assert drawn(figures.most_attended_figure(explanation, attention))[1] == "–"


def test_the_grid_of_heads_has_a_row_a_layer_and_one_colour_scale():
    explanation = tiny_reader("baseline", encoding="transformer").explain(CONTEXT, QUESTION)
    *pictures, _ = figures.heads_figure(explanation, gradient=True).axes
    assert [axes.get_subplotspec().rowspan.start for axes in pictures] == [0, 0, 1, 1, 2]
    most = max(np.abs(attention.weight_times_gradient).max() for attention in explanation.maps)
    for axes, attention in zip(pictures, explanation.maps, strict=True):
        np.testing.assert_array_equal(axes.images[0].get_array(), attention.weight_times_gradient)
        assert axes.images[0].get_clim() == (-most, most)


def test_the_grid_of_heads_shows_negative_weights():
    weights = minirc.Tensor(np.array([[[2.0, -1.0]]]))
    maps = minirc.nn.label_attention("mine", weights, ["a"], ["a", "b"])
    assert figures.heads_figure(maps).axes[0].images[0].get_clim() == (-2, 2)


def test_the_figures_of_an_edited_explanation_say_so():
    reader, zero = tiny_reader(), {"attention.context_to_question": lambda weights: 0}
    with minirc.nn.edit_attention(reader.model, zero):
        edited = reader.explain(CONTEXT, QUESTION)
    for kind in ("passage", "distributions", "spans", "heads", "most_attended"):
        assert "edited" in " ".join(drawn(getattr(figures, f"{kind}_figure")(edited))), kind
