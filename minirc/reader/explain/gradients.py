"""One more pass over the window that holds the answer: forwards to record, and then backwards."""

from collections.abc import Callable

import numpy as np

from minirc import nn
from minirc.autograd import Tensor, concatenate, log_softmax
from minirc.nn.probes.gradients import edited_maps, inspecting, with_gradients
from minirc.nn.probes.taps import attention_layers
from minirc.reader.spans import Reading
from minirc.reader.windows import Window


def record_with_gradients(
    model: nn.Module,
    forward: Callable[[], Tensor],
    window: Window,
    share: slice,
    reading: Reading,
    span: tuple[int, int],
) -> dict[str, Tensor]:
    """A copy of each map of `forward()`, with the gradient of ln p_start + ln p_end at `span`.

    The softmax runs over the whole passage. This window gives the logits of the tokens `share`,
    and those from the other windows are constants.
    """
    shift = window.inside.start - window.part.start
    with inspecting(model, graph=True) as recorded:
        own = forward()[0, :, share.start + shift : share.stop + shift]
        before, after = reading.logits[:, : share.start], reading.logits[:, share.stop :]
        log_start, log_end = log_softmax(concatenate([before, own, after], axis=1))
        maps = with_gradients(recorded, log_start[span[0]] + log_end[span[1]])

    # The pointer's weights are p_start and p_end themselves. Unless they were edited, the pass
    # above came to the logits by a softmax of its own: they still lack d ln p / dp = 1/p.
    layers = attention_layers(model)
    for step, token in zip(("start", "end"), span, strict=True):
        pointer = layers.get(name := f"output.{step}")
        here = share.start <= token < share.stop
        if isinstance(pointer, nn.AnswerPointer) and here and name not in edited_maps(model):
            direct = np.zeros_like(maps[name].data)
            direct[0, token + shift] = 1 / max(maps[name][0, token + shift].item(), 1e-30)
            maps[name].grad = direct + maps[name].grad
    return maps
