"""The twin of model.py while a BiDAF predicts: its wide output is never built.

Half of a prediction's time would go to the modeling GRU's product [c; a; c∘a; c∘c']·W. Cut W into
four blocks of rows. As a = α·q, and c' is one vector for the whole passage, the product is

    [c; c∘a; α]·[W₁ + diag(c')·W₄; W₃; q·W₂]

which is about half as long. Dropout on the wide output rules this out in training.

B: questions, N: context words, M: question words, D: features, H: hidden size.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minirc import nn
from minirc.autograd import Array, Mask, Tensor, softmax, where
from minirc.autograd.modes import recording
from minirc.fused.gru import gru, recur, weights_of
from minirc.fused.twins import all_stock, twin
from minirc.nn.arguments import finite_padding
from minirc.nn.module import watcher
from minirc.reader.model import ReaderModel
from minirc.reader.parts import run
from minirc.squad.batches import Batch


def _is_idle_bidaf(model: ReaderModel) -> bool:
    """Whether a GRU reads BiDAF's output, and nobody wants a gradient or a look inside."""
    design = type(model.attention), model.self_attention, type(model.modeling)
    return design == (nn.BiDAF, None, nn.ModelingLayer) and not (recording.get() or watcher.get())


@twin(ReaderModel, only=_is_idle_bidaf)
def forward(model: Any, batch: Batch) -> Tensor | None:
    if not _as_built(model):
        return None
    context_mask, question_mask = batch.context_mask, batch.question_mask
    encoded = model.encode(batch)  # (B, N, D), (B, M, D)
    context, question = map(finite_padding, encoded, (context_mask, question_mask))
    similarity = model.attention.similarity(context, question)  # (B, N, M)
    alpha = softmax(similarity, mask=question_mask[:, None, :])
    closest = where(question_mask[:, None, :], similarity, -np.inf).max(axis=-1)
    beta = softmax(closest, mask=context_mask)  # (B, N)

    first, *deeper = model.modeling.layers
    questions = [
        (q[kept], a[:, kept])
        for q, a, kept in zip(question.data, alpha.data, question_mask, strict=True)
    ]
    x = Tensor(_first_layer(first, context.data, questions, beta.data, context_mask))
    for cells in deeper:
        x = gru(x, *weights_of(cells), mask=context_mask)
    return run(model.output, x, question, context_mask, question_mask)


def _first_layer(
    cells: Sequence[nn.GRUCell],
    context: Array,
    questions: Sequence[tuple[Array, Array]],
    beta: Array,
    mask: Mask,
) -> Array:
    """`questions` holds each q and its α without padding. They take turns, to stay in the cache."""
    (B, N, D), H = context.shape, cells[0].hidden_size
    parameters = [weight.data for weight in weights_of(cells)]
    w1, w2, w3, w4 = np.split(np.concatenate(parameters[0::4], axis=1), 4)  # (D, 6H) each
    weight = np.empty((2 * D + max(len(q) for q, _ in questions), 6 * H), w1.dtype)
    weight[D : 2 * D] = w3
    gates = np.empty((N, 3, 2, B, H), w1.dtype)
    for b, (c, (q, alpha)) in enumerate(zip(context, questions, strict=True)):
        own = weight[: 2 * D + len(q)]
        np.multiply((beta[b] @ c)[:, None], w4, out=own[:D])
        own[:D] += w1
        np.matmul(q, w2, out=own[2 * D :])
        product = (np.concatenate([c, c * (alpha @ q), alpha], axis=1) @ own).reshape(N, 2, 3, H)
        gates[:, :, 0, b], gates[::-1, :, 1, b] = product[:, 0], product[:, 1]
    return recur(gates, parameters, mask)[0]


def _as_built(model: Any) -> bool:
    """Whether the layers that the twin goes round are minirc's own, and drop nothing out."""
    layers, dropouts = model.modeling.layers, [model.dropout, model.modeling.dropout]
    cells = [cell for both in layers for cell in both]
    return (
        all_stock(model, [model.attention], nn.BiDAF)
        and all_stock(model, [model.modeling], nn.ModelingLayer)
        and getattr(model.modeling.forward, "__func__", None) is nn.GRU.forward
        and all_stock(model, cells, nn.GRUCell)
        and all_stock(model, dropouts, nn.Dropout)
        and not any(dropout.training and dropout.p for dropout in dropouts)
        and {(len(both), cell.hidden_size) for both in layers for cell in both}
        == {(2, cells[0].hidden_size)}
        and not cells[0].weight_x.is_unusual  # in float16, or on a GPU
    )
