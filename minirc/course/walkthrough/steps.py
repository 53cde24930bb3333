"""The walkthrough in words: each step's equation, its matrices, and one entry by hand.

The matrices come from the layers. The sums by hand are done again here, from each step's inputs.
"""

import math

from minirc import Array
from minirc.course.walkthrough.backward import backward
from minirc.course.walkthrough.computation import Stage, Walkthrough
from minirc.course.walkthrough.lesson import (
    MOST_COLUMNS,
    Chapter,
    Lesson,
    Matrix,
    Step,
    dot,
    label,
    number,
    operand,
    product,
    softmax,
)


def lesson(walk: Walkthrough) -> Lesson:
    words, heads = list(map(label, walk.words)), len(walk.multi_head.scores)
    n, d = walk.basic.x.shape
    introduction = [
        f"The sentence: {' '.join(words)}",
        f"Words: N = {n}. Features of each word: d = {d}. Heads: h = {heads}.",
        f"The embeddings and the matrices W_Q, W_K and W_V are random (seed {walk.seed}), so the "
        "pattern of attention means nothing yet: only training gives it a meaning. The arithmetic "
        "is that of a trained model, and every number comes from minirc's own layers.",
        "Rows and columns count from 0. Each step works out the entry marked * by hand. Numbers "
        "are rounded for printing, so your own last digit may differ.",
    ]
    chapters = [_basic(walk), _scaled(walk), _multi_head(walk), backward(walk)]
    return Lesson("Attention, step by step", introduction, words, chapters)


def _basic(walk: Walkthrough) -> Chapter:
    x, i = walk.basic.x, walk.focus
    n, d = x.shape
    row = list(dict.fromkeys(walk.words)).index(walk.words[i])
    embed = Step(
        "Look up each word",
        "The embedding table E has one row for each different word, in the order in which they "
        "first appear.",
        "X[i] = E[the number of word i]",
        f"{n} words → ({n}×{d})",
        [Matrix("X", x, worked=(i, 0))],
        [f"X[{i},0] = E[{row},0] = {number(x[i, 0])}"],
    )
    return Chapter(
        "Basic attention",
        "Each word gets a new vector: a weighted average of all the words' values, with most "
        "weight on those whose key matches its query.",
        [embed, *_one_head(walk, walk.basic, is_scaled=False)],
    )


def _scaled(walk: Walkthrough) -> Chapter:
    before, x, i = walk.basic.x, walk.scaled.x, walk.focus
    n, d = x.shape
    column = min(2, d - 1)
    wave, pair = (math.sin, math.cos)[column % 2], column // 2
    position = wave(i / 10000 ** (2 * pair / d))
    place = Step(
        "Add the positions",
        "Shuffle the words in part 1, and the rows of O are shuffled but otherwise the same: "
        "attention ignores word order. So we add a positional encoding P, made of sinusoids of "
        "different frequencies.",
        "P[p,2k] = sin(p / 10000^(2k/d)),  P[p,2k+1] = cos(the same),  X ← X + P",
        f"({n}×{d}) + ({n}×{d}) → ({n}×{d})",
        [Matrix("P", x - before), Matrix("X", x, worked=(i, column))],
        [
            f"X[{i},{column}] + P[{i},{column}]",
            f"= {number(before[i, column])} + {wave.__name__}({i} / 10000^({2 * pair}/{d}))",
            f"= {number(before[i, column])} + {operand(position)} "
            f"= {number(before[i, column] + position)}",
        ],
    )
    return Chapter(
        "Positions and scaling",
        "The transformer makes two changes: it adds each word's position to its embedding, and it "
        "keeps the scores small. W_Q, W_K and W_V are the same as before.",
        [place, *_one_head(walk, walk.scaled, is_scaled=True)],
    )


def _one_head(walk: Walkthrough, stage: Stage, is_scaled: bool) -> list[Step]:
    """From X to the output. Row i is the word that looks, and column j the word looked at."""
    (n, d), i, j = stage.x.shape, walk.focus, len(walk.words) - 1
    scores, weights = stage.scores[0], stage.weights[0]
    project = Step(
        "Queries, keys and values",
        "Three projections of each word: the query is what it looks for, the key is what it is "
        "matched by, and the value is what it passes on. (--json has the three matrices W.)",
        "Q = X·W_Q,  K = X·W_K,  V = X·W_V",
        f"({n}×{d})·({d}×{d}) → ({n}×{d}), three times",
        [
            Matrix("Q", stage.queries, worked=(i, 0)),
            Matrix("K", stage.keys),
            Matrix("V", stage.values),
        ],
        dot(f"Q[{i},0] = row {i} of X · column 0 of W_Q", stage.x[i], walk.w_q[:, 0]),
    )
    score = Step(
        "Scaled scores" if is_scaled else "Scores",
        "A sum of d random terms grows like √d. Large scores drive the softmax to weights of "
        "0 and 1, where its gradient vanishes, so we divide by √d."
        if is_scaled
        else "How well does the row's query match the column's key? The dot product measures that.",
        *product("S = Q·Kᵀ / √d" if is_scaled else "S = Q·Kᵀ", stage.named(), i, j),
    )
    weigh = Step(
        "Weights",
        "The softmax turns each row into positive weights that sum to 1. A row's largest weight "
        f"is {weights.max(axis=1).mean():.2f} on average, where an even spread gives {1 / n:.2f}.",
        "A[i,j] = exp(S[i,j]) / Σₘ exp(S[i,m])",
        f"({n}×{n}) → ({n}×{n})",
        [Matrix("A", weights, True, (i, j))],
        softmax(f"A[{i},{j}]", scores[i], j),
    )
    blend = Step(
        "Output",
        "Each word's output is the average of all the values, weighted by its row of A.",
        *product("O = A·V", stage.named(), i, 0),
    )
    return [project, score, weigh, blend]


def _multi_head(walk: Walkthrough) -> Chapter:
    stage, i, j = walk.multi_head, walk.focus, len(walk.words) - 1
    (n, d), heads = stage.x.shape, len(stage.weights)
    size = d // heads
    k = 1 if heads > 1 and size < MOST_COLUMNS else 0  # the head that is worked by hand
    own = slice(k * size, (k + 1) * size)

    def each_head(name: str, arrays: Array) -> list[Matrix]:
        return [
            Matrix(f"{name}_{head}", array, True, (i, j) if head == k else None)
            for head, array in enumerate(arrays)
        ]

    split = Step(
        "Split the columns among heads",
        f"Q, K and V are those of part 2, and each head takes d/h = {size} columns of each. Here "
        f"are those of head {k}.",
        "Q_k = the d/h columns of Q from k·d/h onward;  K_k and V_k alike",
        f"({n}×{d}) → {heads} × ({n}×{size}), three times",
        [
            Matrix(f"Q_{k}", stage.queries[:, own], worked=(i, 0)),
            Matrix(f"K_{k}", stage.keys[:, own]),
            Matrix(f"V_{k}", stage.values[:, own]),
        ],
        [f"Q_{k}[{i},0] = Q[{i},{own.start}] = {number(walk.scaled.queries[i, own.start])}"],
    )
    score = Step(
        "Each head's scores",
        "A head's dot products have only d/h terms, so its scale is √(d/h).",
        "S_k = Q_k·K_kᵀ / √(d/h)",
        f"({n}×{size})·({size}×{n}) → ({n}×{n}) for each head",
        each_head("S", stage.scores),
        dot(
            f"S_{k}[{i},{j}] = row {i} of Q_{k} · row {j} of K_{k} / √(d/h)",
            stage.queries[i, own],
            stage.keys[j, own],
            size,
        ),
        one_scale=True,
    )
    weigh = Step(
        "Each head's weights",
        "Each head has a softmax of its own, so one word can attend to several positions at once.",
        "A_k[i,j] = exp(S_k[i,j]) / Σₘ exp(S_k[i,m])",
        f"({n}×{n}) → ({n}×{n}) for each head",
        each_head("A", stage.weights),
        softmax(f"A_{k}[{i},{j}]", stage.scores[k, i], j),
        one_scale=True,
    )
    join = Step(
        "Concatenate",
        "Each head averages its own columns of V, and the results are concatenated. We stop here; "
        "nn.MultiheadAttention goes on to mix the heads with one more matrix, W_O.",
        "O = [A_0·V_0, A_1·V_1, …]",
        f"{heads} × ({n}×{size}) → ({n}×{d})",
        [Matrix("O", stage.output, worked=(i, own.start))],
        dot(
            f"O[{i},{own.start}] = row {i} of A_{k} · column 0 of V_{k}",
            stage.weights[k, i],
            stage.values[:, own.start],
        ),
    )
    return Chapter(
        "Multi-head attention",
        "One softmax gives a word one set of attention weights. Split the features into h groups, "
        "called heads, and it has h sets, from the same W_Q, W_K and W_V.",
        [split, score, weigh, join],
    )
