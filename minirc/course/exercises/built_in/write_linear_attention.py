"""Write the layer: linear attention, as a recurrence.

Without a softmax, query i gives key j the weight qᵢ·kⱼ / Σⱼ qᵢ·kⱼ, over the keys j ≤ i. The query
can be taken out of both sums. So all that has to be kept of the past is two sums of fixed size:

    state = Σⱼ kⱼ vⱼᵀ      total = Σⱼ kⱼ

The features of the queries and keys are positive already. B: batch, N: words, D and E: features.
"""

from minirc import Tensor, stack, zeros


def remember(state: Tensor, total: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
    """The state (B, D, E) and the total (B, D) after one more key (B, D) and value (B, E)."""
    # BEGIN SOLUTION
    return state + key[:, :, None] * value[:, None, :], total + key
    # END SOLUTION


def recall(state: Tensor, total: Tensor, query: Tensor) -> Tensor:
    """The weighted average of the values so far, (B, E), for a query (B, D)."""
    # BEGIN SOLUTION
    weighted = (query[:, :, None] * state).sum(axis=1)
    return weighted / (query * total).sum(axis=1, keepdims=True)
    # END SOLUTION


def linear_attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """All the outputs (B, N, E), word by word, for queries and keys (B, N, D), values (B, N, E)."""
    batch, length, dim = keys.shape
    state, total, outputs = zeros((batch, dim, values.shape[-1])), zeros((batch, dim)), []
    for i in range(length):
        # BEGIN SOLUTION
        state, total = remember(state, total, keys[:, i], values[:, i])
        outputs.append(recall(state, total, queries[:, i]))
        # END SOLUTION
    return stack(outputs, axis=1)


# BEGIN CASES
from minirc.course.exercises.cases import Case, call, mistake, normal, part


def cases(function: str, *shapes: str) -> list[Case]:
    """Positive inputs, with a letter for each axis."""
    return [
        call(function, *(0.1 + abs(normal(*(size[axis] for axis in x))) for x in shapes))
        for size in ({"B": 2, "N": 3, "D": 4, "E": 4}, {"B": 3, "N": 4, "D": 2, "E": 5})
    ]


MAY_USE = ["operations"]
PARTS = [
    part("remember", 4, *cases("remember", "BDE", "BD", "BD", "BE")),
    part("recall", 4, *cases("recall", "BDE", "BD", "BD")),
    part("linear_attention", 2, *cases("linear_attention", "BND", "BND", "BNE")),
]
MISTAKES = [
    mistake("the past is forgotten", "Add to the state.", "state + key", "key"),
    mistake("the total is not kept up", "It is the sum of all the keys.", "total + key", "key"),
    mistake("not normalized", "Divide by the sum of the weights.", " / (query", "  # (query"),
    mistake("total without the query", "A weight is q·k.", "(query * total)", "total"),
    mistake("keys for queries", "Recall with the query.", "queries[:, i]", "keys[:, i]"),
]
