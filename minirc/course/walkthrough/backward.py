"""The walkthrough's last part: the chain rule, from a loss on one word back to Q, K and V.

The matrices come from autograd. Word i is the one with the loss, and word j one that it looks at.
"""

from minirc.course.walkthrough.computation import NUDGE, Walkthrough
from minirc.course.walkthrough.lesson import (
    Chapter,
    Matrix,
    Step,
    dot,
    label,
    number,
    operand,
    product,
)


def backward(walk: Walkthrough) -> Chapter:
    named, i, j = walk.scaled.named() | walk.gradients.named("d"), walk.focus, len(walk.words) - 1
    (n, d), weights, grad_weights = named["O"].shape, named["A"], named["dA"]
    output = Step(
        "The gradient at the output",
        f"Our small loss wants the output of word {i} ({label(walk.words[i])}) to be zero, and "
        f"ignores all other rows. It comes to L = {number(walk.loss)}.",
        f"L = ½ Σₘ O[{i},m]²,  so dO[{i}] = O[{i}] and other rows are 0",
        f"one number → ({n}×{d})",
        [Matrix("dO", named["dO"], worked=(i, 0))],
        [f"dO[{i},0] = ½ × 2 × O[{i},0] = {number(named['O'][i, 0])}"],
    )
    weigh = Step(
        "The gradient at the weights",
        "O = A·V, so more weight on a word adds more of its value. The loss then rises in "
        "proportion to the dot product of that value with dO.",
        *product("dA = dO·Vᵀ", named, i, j),
    )
    mean = weights[i] @ grad_weights[i]
    score = Step(
        "The gradient at the scores",
        "A row of weights sums to 1, so one weight can rise only as the others fall. What counts "
        "is how far dA is from its row's weighted mean c. Each row of dS sums to 0.",
        "dS[i,j] = A[i,j]·(dA[i,j] - c),  where c = Σₘ A[i,m]·dA[i,m]",
        f"({n}×{n}) → ({n}×{n})",
        [Matrix("dS", named["dS"], True, (i, j))],
        [
            *dot(f"c = row {i} of A · row {i} of dA", weights[i], grad_weights[i]),
            f"dS[{i},{j}] = {number(weights[i, j])} × ({number(grad_weights[i, j])} - "
            f"{operand(mean)}) = {number(weights[i, j] * (grad_weights[i, j] - mean))}",
        ],
    )
    queries = Step(
        "The gradient at the queries",
        f"S = Q·Kᵀ / √d. A query affects only its own row, so only query {i} gets a gradient.",
        *product("dQ = dS·K / √d", named, i, 0),
    )
    keys = Step(
        "The gradient at the keys",
        "The word with the loss attends to every word, so every key gets a gradient.",
        *product("dK = dSᵀ·Q / √d", named, j, 0),
    )
    values = Step(
        "The gradient at the values",
        "Each value gets dO times its attention weight. From here, dW_V = Xᵀ·dV is the gradient "
        "with which an optimizer updates W_V. W_Q and W_K get theirs in the same way.",
        *product("dV = Aᵀ·dO", named, j, 0),
    )
    return Chapter(
        "Backwards",
        "Training asks how a loss L would change with each number. Backpropagation answers this "
        "by going back through part 2. We write dO for ∂L/∂O, which has the shape of O. The "
        "matrices are what loss.backward() found, and the sums by hand are the chain rule.",
        [output, weigh, score, queries, keys, values, _finite_difference(walk)],
    )


def _finite_difference(walk: Walkthrough) -> Step:
    (up, down), i = walk.nudged_losses, walk.focus
    slope, claimed = (up - down) / (2 * NUDGE), walk.gradients.queries[i, 0]
    return Step(
        "Check one with a finite difference",
        f"A gradient is a slope, so we can measure it. Move Q[{i},0] up and then down by "
        f"ε = {NUDGE}, run forwards again each time, and see how far the loss moves.",
        f"dQ[{i},0] ≈ (L(up) - L(down)) / 2ε",
        "two losses → one number",
        [],
        [
            f"measured: ({up:.12f} - {down:.12f}) / {2 * NUDGE} = {slope:z.8f}",
            f"autograd: dQ[{i},0] = {claimed:z.8f}",
            f"They differ by {abs(slope - claimed):.0e}.",
        ],
    )
