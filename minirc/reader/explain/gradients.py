"""One more pass over the window that holds the answer: forwards to record, and then backwards."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from minirc import nn
from minirc.autograd import Tensor, concatenate, log_softmax
from minirc.autograd.modes import recording, switched
from minirc.nn.recording import AttentionMap, label_attention
from minirc.reader.explain.labels import Words, describe_layer
from minirc.reader.spans import Reading
from minirc.reader.windows import Window

POINTER_STEPS = ("output.start", "output.end")
NO_WORD = ["(all)"]  # the label of a map's only row


def record_with_gradients(
    model: nn.Module,
    forward: Callable[[], Tensor],
    window: Window,
    share: slice,
    reading: Reading,
    span: tuple[int, int],
) -> dict[str, Tensor]:
    """The maps of `forward()`, each with the gradient of ln p_start + ln p_end at `span`.

    The softmax runs over the whole passage. This window gives the logits of the tokens `share`,
    and those from the other windows are constants.
    """
    shift = window.inside.start - window.part.start
    with evaluating(model), _borrowing_gradients(model), nn.record_attention(model) as maps:
        own = forward()[0, :, share.start + shift : share.stop + shift]
        before, after = reading.logits[:, : share.start], reading.logits[:, share.stop :]
        log_start, log_end = log_softmax(concatenate([before, own, after], axis=1))
        (log_start[span[0]] + log_end[span[1]]).backward()

        # The pointer's weights are p_start and p_end themselves. The pass above came to the logits
        # by a softmax of its own, and so went round them: they still lack d ln p / dp = 1/p.
        for name, token in zip(POINTER_STEPS, span, strict=True):
            if name in maps:
                weights = maps[name]
                direct = np.zeros_like(weights.data)
                if share.start <= token < share.stop:
                    direct[0, token + shift] = 1 / max(weights[0, token + shift].item(), 1e-30)
                weights.grad = direct if weights.grad is None else weights.grad + direct
    return maps


def label_maps(recorded: dict[str, Tensor], words: Words) -> list[AttentionMap]:
    maps = []
    for name, weights in recorded.items():
        layer = describe_layer(name)
        rows = words.on(layer.rows) if layer.rows else NO_WORD
        maps += label_attention(name, weights, rows, words.on(layer.columns))
    return maps


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """No dropout inside this block. Afterwards every layer is in the mode that it was in."""
    training = [module for _, module in model.named_modules() if module.training]
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True


@contextmanager
def _borrowing_gradients(model: nn.Module) -> Iterator[None]:
    """Record a graph, even under no_grad() or with frozen layers, and leave no `.grad` changed."""
    saved = [(p, p.grad, p.requires_grad) for p in model.parameters()]
    for parameter, _, _ in saved:
        parameter.grad, parameter.requires_grad = None, True
    try:
        with switched(recording, True):
            yield
    finally:
        for parameter, grad, requires_grad in saved:
            parameter.grad, parameter.requires_grad = grad, requires_grad
