"""The values and the properties that make a transformer one."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import minirc
from minirc import Tensor, nn
from minirc.nn.multi_head import merge_heads, split_heads
from tests.support.checking import masks, rngs, sizes, with_twins

both_paths = pytest.mark.parametrize("mode", [with_twins, minirc.plain])


@pytest.mark.parametrize(
    "expected", [[0.84147, 0.54030, 0.00215], [0.84147, 0.54030, 0.01000, 0.99995]]
)
def test_sinusoids_interleave_sine_and_cosine_for_odd_and_even_sizes(expected):
    encoded = nn.SinusoidalPositions(len(expected))(Tensor(np.zeros((1, 2, len(expected)))))
    np.testing.assert_allclose(encoded.data[0, 1], expected, atol=1e-5)


def test_learned_positions_add_their_first_rows_and_refuse_a_longer_sequence():
    layer = nn.LearnedPositions(2, max_length=3)
    np.testing.assert_allclose(
        layer(Tensor([[[1, 1]] * 2])).data[0], layer.table.weight.data[:2] + 1
    )
    with pytest.raises(minirc.ShapeError, match="length 4, expected at most 3"):
        layer(Tensor(np.ones((1, 4, 2))))


@both_paths
def test_the_scale_is_the_root_of_one_heads_width(mode):
    layer = nn.MultiheadAttention(8, heads=4)
    for linear in (layer.query, layer.key):
        linear.weight.data, linear.bias.data = np.eye(8), np.zeros(8)
    with mode():
        _, weights = layer(Tensor([[[2, 0] * 4]]), Tensor([[[2, 0] * 4, [0, 1] * 4]]))
    np.testing.assert_allclose(weights.data[0, :, 0], [[0.944, 0.056]] * 4, atol=1e-3)


def test_a_head_gets_neighbouring_features_of_every_word():
    x = Tensor(np.arange(8).reshape(1, 2, 4))
    heads = split_heads(x, 2)
    assert heads.data[0, 0].tolist() == [[0, 1], [4, 5]]
    assert merge_heads(heads).data.tolist() == x.data.tolist()


@both_paths
def test_layer_norm_divides_by_the_biased_deviation_and_survives_a_constant_row(mode):
    x = Tensor(np.array([[1.0, 3.0], [0.0, 0.0]]), requires_grad=True)
    with mode():
        y = nn.LayerNorm(2)(x)
    y.backward(np.array([[1.0, 2.0], [1.0, 2.0]]))
    np.testing.assert_allclose(y.data, [[-0.999995, 0.999995], [0, 0]], atol=1e-8)
    np.testing.assert_allclose(x.grad[1], np.array([-0.5, 0.5]) / math.sqrt(1e-5))


@both_paths
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 5e-7), (np.float64, 1e-13)])
def test_gelu_is_the_exact_one_and_not_its_tanh_approximation(mode, dtype, tolerance):
    values = np.append(np.linspace(-15, 15, 70_001), [-1e9, 1e9]).astype(dtype)  # over one block
    exact = values.astype(np.float64)
    cdf = np.array([(1 + math.erf(value / math.sqrt(2))) / 2 for value in exact])
    x = Tensor(values, requires_grad=True)
    with mode():
        y = nn.gelu(x)
    y.sum().backward()
    slope = cdf + exact * np.exp(-exact * exact / 2) / math.sqrt(2 * math.pi)
    assert y.dtype == x.grad.dtype == dtype
    np.testing.assert_allclose(y.data, exact * cdf, rtol=tolerance, atol=tolerance)
    np.testing.assert_allclose(x.grad, slope, rtol=tolerance, atol=tolerance)


@both_paths
@given(batch=sizes, heads=sizes, length=sizes, causal=st.booleans(), data=st.data(), rng=rngs)
def test_each_row_of_weights_sums_to_one_over_what_it_may_see(
    mode, batch, heads, length, causal, data, rng
):
    mask = data.draw(masks(batch, length))
    x = Tensor(30 * rng.normal(size=(batch, length, 2 * heads)))
    with mode():
        weights = nn.MultiheadAttention(2 * heads, heads)(x, mask=mask, causal=causal)[1].data
    visible = np.broadcast_to(mask[:, None, None, :], (batch, heads, length, length))
    visible = np.tril(visible) if causal else visible
    assert not weights[~visible].any()
    np.testing.assert_allclose(weights.sum(axis=-1), visible.any(axis=-1))


@both_paths
@given(length=st.integers(2, 6), norm_first=st.booleans(), data=st.data(), rng=rngs)
def test_later_tokens_cannot_change_earlier_outputs(mode, length, norm_first, data, rng):
    model = nn.Transformer(5, 7, dim=4, heads=2, num_layers=2, norm_first=norm_first)
    source, target = rng.integers(5, size=(2, 3)), rng.integers(7, size=(2, length))
    cut, changed = data.draw(st.integers(1, length - 1)), target.copy()
    changed[:, cut:] = (target[:, cut:] + 1) % 7
    with mode():
        before, after = model(source, target).data, model(source, changed).data
    np.testing.assert_allclose(after[:, :cut], before[:, :cut], atol=1e-6)
    assert abs(after[:, cut] - before[:, cut]).max() > 1e-5


@given(order=st.permutations(range(5)), mask=masks(2, 5), rng=rngs)
def test_without_positions_the_encoder_commutes_with_permutations(order, mask, rng):
    encoder, x = nn.TransformerEncoder(6, 2, num_layers=2), Tensor(rng.normal(size=(2, 5, 6)))
    shuffled = encoder(x[:, order], mask[:, order])
    np.testing.assert_allclose(shuffled.data, encoder(x, mask).data[:, order], atol=1e-9)


def test_with_positions_the_encoder_sees_the_order():
    model, source = nn.Transformer(5, 5, dim=6, heads=2, num_layers=1), np.array([[1, 2, 3]])
    assert abs(model.encode(source[:, ::-1]).data[:, ::-1] - model.encode(source).data).max() > 0.1


def test_stacks_have_six_layers_that_share_no_weights():
    model = nn.Transformer(5, 5, dim=4, heads=2)
    layers = model.encoder.layers + model.decoder.layers
    assert len({layer.attention.query.weight.data.tobytes() for layer in layers}) == 12


@pytest.mark.parametrize("norm_first", [False, True])
def test_one_backward_pass_reaches_every_parameter(norm_first, device):
    model = nn.Transformer(5, 6, 4, 2, 2, dropout=0.1, norm_first=norm_first).to(device)
    nn.cross_entropy(model([[1, 2, 3]], [[0, 4]]), [[4, 5]]).backward()
    assert [name for name, p in model.named_parameters() if p.grad is None] == []


def test_every_head_is_recorded_with_the_same_gradient_on_both_paths():
    model, found = nn.Transformer(5, 6, dim=6, heads=3, num_layers=1).astype(np.float64), []
    for mode in (with_twins, minirc.plain):
        with mode(), nn.record_attention(model) as maps:
            nn.cross_entropy(model([[1, 2, 3, 4]], [[0, 4]]), [[4, 5]]).backward()
        found.append(maps)
    assert {name: weights.shape for name, weights in found[0].items()} == {
        "encoder.layers.0.attention.weights": (1, 3, 4, 4),
        "decoder.layers.0.attention.weights": (1, 3, 2, 2),
        "decoder.layers.0.cross_attention.weights": (1, 3, 2, 4),
    }
    for name, weights in found[0].items():
        assert weights.grad.any()
        np.testing.assert_allclose(weights.grad, found[1][name].grad, atol=1e-12)


def test_greedy_decoding_takes_the_likeliest_token_until_the_end_or_the_limit(device):
    model = nn.Transformer(9, 5, dim=8, heads=2, num_layers=1).to(device)
    source = np.random.default_rng(0).integers(1, 9, size=(12, 4))
    source[::2, 2:] = 0
    lengths = set()
    for end in range(5):
        rows = model.greedy_decode(source, source != 0, start=0, end=end, max_length=6)
        for ids, row in zip(source, rows, strict=True):
            likeliest = model([ids[ids != 0]], [[0, *row]]).numpy()[0].argmax(axis=-1).tolist()
            assert likeliest[:-1] == row
            assert end not in row
            assert len(row) == 6 or likeliest[-1] == end
            lengths.add(len(row))
    assert min(lengths) < max(lengths) == 6


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: nn.MultiheadAttention(16, 3), "3 heads cannot share 16 features"),
        (lambda: nn.TransformerEncoder(16, 0), "heads must be"),
        (lambda: nn.FeedForward(4, activation="swish"), "relu.*gelu.*swish"),
    ],
)
def test_impossible_settings_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
