"""The attention layers against the paper's equations, written out one index at a time."""

import numpy as np
import pytest

from minirc import Tensor, nn

N, M, D, H = 5, 3, 4, 2


@pytest.fixture
def c():
    return np.random.default_rng(1).normal(size=(N, D))


@pytest.fixture
def q():
    return np.random.default_rng(2).normal(size=(M, D))


def softmax(scores):
    return np.array([np.exp(s) / sum(np.exp(t) for t in scores) for s in scores])


def weighted_sum(weights, vectors):
    return sum(weight * vector for weight, vector in zip(weights, vectors, strict=True))


def additive(layer, query, key):
    return layer.v.data @ np.tanh(key @ layer.key.weight.data + query @ layer.query.weight.data)


def gru_step(cell, x, h):
    x_r, x_z, x_n = np.split(x @ cell.weight_x.data + cell.bias_x.data, 3)
    h_r, h_z, h_n = np.split(h @ cell.weight_h.data + cell.bias_h.data, 3)
    r, z = 1 / (1 + np.exp(-x_r - h_r)), 1 / (1 + np.exp(-x_z - h_z))
    return (1 - z) * np.tanh(x_n + r * h_n) + z * h


def gru_states(cell, xs):
    states = [np.zeros(H)]
    for x in xs:
        states.append(gru_step(cell, x, states[-1]))
    return states[1:]


def assert_gives(layer, inputs, expected):
    results = layer(*(Tensor(x[None]) for x in inputs))
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result.data[0], wanted, atol=1e-12)


def test_basic_attention(c, q):
    layer = nn.BasicAttention(D).astype(np.float64)
    alpha = [softmax([c[i] @ q[j] for j in range(M)]) for i in range(N)]
    joined = [np.concatenate([c[i], weighted_sum(alpha[i], q)]) for i in range(N)]
    output = [np.maximum(x @ layer.blend.weight.data + layer.blend.bias.data, 0) for x in joined]
    assert_gives(layer, (c, q), (output, alpha))


def test_bidaf(c, q):
    layer = nn.BiDAF(D).astype(np.float64)
    w = layer.weight.data.reshape(3 * D)
    s = [[w @ np.concatenate([c[i], q[j], c[i] * q[j]]) for j in range(M)] for i in range(N)]
    alpha = [softmax(s[i]) for i in range(N)]
    a = [weighted_sum(alpha[i], q) for i in range(N)]
    beta = softmax([max(s[i]) for i in range(N)])
    c_prime = weighted_sum(beta, c)
    b = [np.concatenate([c[i], a[i], c[i] * a[i], c[i] * c_prime]) for i in range(N)]
    assert_gives(layer, (c, q), (b, alpha, beta))


def test_self_attention(c):
    layer = nn.SelfAttention(D, H).astype(np.float64)
    alpha = [softmax([additive(layer.scores, c[i], c[j]) for j in range(N)]) for i in range(N)]
    joined = [np.concatenate([c[i], weighted_sum(alpha[i], c)]) for i in range(N)]
    [(forward, backward)] = layer.gru.layers
    h = np.hstack([gru_states(forward, joined), gru_states(backward, joined[::-1])[::-1]])
    assert_gives(layer, (c,), (h, alpha))


def test_answer_pointer(c, q):
    layer = nn.AnswerPointer(D, H).astype(np.float64)
    pooling = softmax([additive(layer.question_scores, layer.probe.data, q[j]) for j in range(M)])
    state = weighted_sum(pooling, q)
    start = [additive(layer.context_scores, state, c[i]) for i in range(N)]
    state = gru_step(layer.cell, weighted_sum(softmax(start), c), state)
    end = [additive(layer.context_scores, state, c[i]) for i in range(N)]
    assert_gives(layer, (c, q), ([start, end], pooling, softmax(start), softmax(end)))
