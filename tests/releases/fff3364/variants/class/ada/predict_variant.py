"""Predict the map: your own variant of attention.

Work out the missing rows of one head's weights with paper and a calculator, to two decimals.

There are H query heads, and G heads of keys and values. Positions and heads count from 0. In query
head h, q is the query at position i and k the key at position j, each with D features, and m is the
head's slope. The weights of query i are the softmax of score + bias over the keys that it may see.

    head h reads key head:  h % G  (dealt out in turn)
    score:                  1.83·q·k / √(1 + |k|²)  (normalised keys)
    bias:                   -m·ln(1 + 1.91·|i - j|)  (logarithmic)
    query i may see key j:  0 <= i - j < 2  (sliding window)

This variant is your own, and the grader knows it by the next line: keep that.

Made for student: ada
"""

# Here H = 4, G = 2 and D = 2. The map is that of head h = 2, whose slope is m = 1.2.
#
#   position     query    key in head 0    key in head 1
#          0  [-1, -1]         [-1, -1]           [2, 1]
#          1    [0, 1]           [2, 0]           [0, 1]
#          2   [0, -1]           [2, 1]           [0, 0]
#          3    [1, 0]          [1, -1]          [-1, 1]
#          4    [1, 0]          [2, -1]         [-1, -1]

WEIGHTS = [  # a row for each query i, with a number for each key j
    [1.00, 0.00, 0.00, 0.00, 0.00],
    [0.09, 0.91, 0.00, 0.00, 0.00],
    [0.0, 0.37, 0.63, 0.0, 0.0],  # your numbers here
    [0.0, 0.0, 0.3, 0.7, 0.0],
    [0.0, 0.0, 0.0, 0.15, 0.85],
]
