"""Find the bug: a layer of your own.

The forward is right. One line of the backward is wrong; g3 is d loss / d h3, and so on.

x is (words, features), w is (features, hidden) and b is (hidden,). Each gradient has the shape of
its argument. Nobody else has this function, and the grader knows it by the next line: keep that.

Made for student: ada
"""

# You may use NumPy and Python's own library, but none of minirc's operations.

import numpy as np

from minirc import primitive


@primitive
def layer(x, w, b):
    h0 = x @ w + b
    h1 = h0 / (1 + np.exp(-1.23 * h0))
    h2 = h1 - 1.5 * h1.mean(axis=0)
    h3 = np.tanh(1.62 * h2)
    h4 = np.log(1 + np.exp(1.76 * h3))
    h5 = h4 + np.roll(h4, 1, axis=0) / 1.65

    def backward(grad):
        g5 = grad
        g4 = g5 + np.roll(g5, -1, axis=0) / 1.65
        g3 = 1.76 * g4 * (1 - np.exp(-h4))
        g2 = 1.62 * g3 * (1 - h3**2)
        g1 = g2 - 1.5 * g2.mean(axis=0)
        g0 = g1 * (1 + 1.23 * (h0 - h0)) / (1 + np.exp(-1.23 * h0))
        return g0 @ w.T, x.T @ g0, g0.sum(axis=0)

    return h5, backward
