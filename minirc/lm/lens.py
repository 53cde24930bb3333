"""The logit lens (nostalgebraist, 2020): what a model would predict if it stopped after a layer.

Every block adds to one residual stream, so the last norm and the output's matrix can read that
stream at any depth.
"""

from minirc.autograd import no_grad
from minirc.errors import InputError
from minirc.lm.activation_patching import recorded
from minirc.lm.language_model import LanguageModel


def logit_lens(
    lm: LanguageModel, prompt: str, top: int = 5, position: int = -1
) -> list[list[tuple[str, float]]]:
    """The logit lens: what the model would predict if it stopped after each layer.

    For each layer, it gives the likeliest tokens to follow the one at `position`, with
    probabilities.
    """
    ids = lm.prompt_ids(prompt)
    if position not in range(-len(ids), len(ids)):
        raise InputError(f"the prompt has positions 0 to {len(ids) - 1}, not {position}")
    names = [f"blocks.{layer}" for layer in range(len(lm.model.blocks))]
    streams = recorded(lm, ids, names)
    with no_grad():
        return [lm.likeliest(lm.model.logits(streams[name][0, position]), top) for name in names]
