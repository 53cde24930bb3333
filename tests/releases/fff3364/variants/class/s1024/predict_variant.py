"""Predict the map: your own variant of attention.

Work out the missing rows of one head's weights with paper and a calculator, to two decimals.

There are H query heads, and G heads of keys and values. Positions and heads count from 0. In query
head h, q is the query at position i and k the key at position j, each with D features, and m is the
head's slope. The weights of query i are the softmax of score + bias over the keys that it may see.

    head h reads key head:  (h + 1) % G  (dealt out in turn, from the second)
    score:                  -1.84·ln(1 + |q - k|²)  (Cauchy kernel)
    bias:                   -m·(i - j - 1)² / 1.19  (the previous token)
    query i may see key j:  abs(i - j) < 3 or i == 0 or j == 0  (two-sided window with a global token)

This variant is your own, and the grader knows it by the next line: keep that.

Made for student: s1024
"""

# Here H = 4, G = 2 and D = 2. The map is that of head h = 3, whose slope is m = 1.2.
#
#   position     query    key in head 0    key in head 1
#          0    [1, 2]          [1, -1]          [-1, 0]
#          1    [1, 0]          [0, -1]          [-1, 0]
#          2    [2, 1]           [1, 1]          [-1, 0]
#          3    [2, 0]           [1, 0]          [2, -1]
#          4   [1, -1]           [0, 0]          [-1, 2]

WEIGHTS = [  # a row for each query i, with a number for each key j
    [0.96, 0.04, 0.01, 0.00, 0.00],
    [0.84, 0.15, 0.01, 0.00, 0.00],
    [0.1, 0.13, 0.75, 0.02, 0.0],  # your numbers here
    [0.01, 0.05, 0.53, 0.41, 0.0],
    [0.0, 0.0, 0.05, 0.81, 0.14],
]
