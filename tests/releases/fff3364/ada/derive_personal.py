"""Derive the backward: a function of your own.

Go backwards a line at a time. A value that is used twice gets the sum of two gradients. Each step
earns its own points, so you can check the first before you write the second.

x is (words, features), w is (features, hidden) and b is (hidden,). Each gradient has the shape of
its argument. Nobody else has this function, and the grader knows it by the next line: keep that.

Made for student: ada
"""

# You may use NumPy and Python's own library, but none of minirc's operations.

import numpy as np

from minirc import primitive


@primitive
def mine(x, w, b):
    h0 = x @ w + b
    h1 = h0 - 1.32 * h0.mean(axis=1, keepdims=True)
    h2 = np.sqrt(1.32 + h1**2)
    h3 = h2 / (1.52 + (h2**2).sum(axis=1, keepdims=True))
    h4 = h3 / (1.4 + h1**2)
    h5 = np.cos(1.91 * h4)

    def backward(grad):
        raise NotImplementedError  # your code here

    return h5, backward
