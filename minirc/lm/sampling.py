"""Autoregressive generation: choose a token from the model's logits, append it, and repeat.

K: texts that are generated side by side, T: their tokens so far, V: vocabulary.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from minirc import nn
from minirc.autograd import Array, fast, log_softmax, no_grad
from minirc.autograd.support.modes import fusing
from minirc.errors import InputError
from minirc.models.fields import real, validate, whole

TEMPERATURE = 0.8


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How the next token is chosen."""

    temperature: float = real(
        None, f"divides the logits; 0 takes the likeliest token (default: {TEMPERATURE})", least=0
    )
    top_k: int | None = whole(
        None, "sample from only this many of the likeliest tokens; 0 keeps all", least=0
    )
    top_p: float | None = real(
        None,
        "nucleus sampling: sample from the fewest tokens whose probabilities add up to this",
        most=1,
    )
    seed: int | None = whole(None, "the same seed gives the same text", least=0)
    beams: int | None = whole(
        None, "use beam search with this many beams, in place of sampling", most=100
    )
    repetition_penalty: float = real(
        1.0, "above 1, tokens that are already in the text become less likely"
    )

    def __post_init__(self) -> None:
        validate(self)
        if self.beams and (self.temperature or self.top_k or self.top_p):
            raise InputError(
                "beam search does not sample, so --beams cannot be used with --temperature, "
                "--top-k or --top-p; leave out one or the other"
            )
        if self.temperature is None:
            object.__setattr__(self, "temperature", 0 if self.beams else TEMPERATURE)

    def penalised(self, scores: Array, texts: Array) -> Array:
        """The repetition penalty (Keskar et al., 2019), on scores (K, V) for texts (K, T)."""
        penalty, scores, rows = self.repetition_penalty, scores.copy(), np.arange(len(texts))
        seen = scores[rows[:, None], texts]  # (K, T)
        scores[rows[:, None], texts] = np.where(seen > 0, seen / penalty, seen * penalty)
        return scores

    def probabilities(self, logits: Array) -> Array:
        """softmax(logits/T), cut down to the top k, then to the top p, and summing to 1: (V,)."""
        with np.errstate(over="ignore"):  # a tiny temperature takes the others to -∞
            p = np.exp((logits.astype(np.float64) - logits.max()) / self.temperature)
        if self.top_k or self.top_p:
            likeliest = np.argsort(-p, kind="stable")
            p[likeliest[self.top_k or len(p) :]] = 0
            before = np.cumsum(p[likeliest]) - p[likeliest]  # the sum of all that are likelier
            p[likeliest[before >= (self.top_p or np.inf) * p.sum()]] = 0
        return p / p.sum()

    def choose(self, logits: Array, rng: np.random.Generator) -> int:
        if self.temperature == 0:
            return int(logits.argmax())
        return int(rng.choice(len(logits), p=self.probabilities(logits)))


class NextLogits:
    """For texts (K, T) that grow by a token at each call. A full context drops its older half.

    The first `kept` tokens stay. A Llama has never read a text without its start token, and many of
    its heads rest their weight there.
    """

    def __init__(self, model: nn.GPT, cached: bool, kept: int) -> None:
        self.model, self.cached, self.cache = model, cached, model.new_cache()
        self.kept = self.first = min(kept, model.options.context // 2)
        # One `fast()` block for all calls, but not for code between. One that is open goes on.
        self.verdicts = {} if (verdicts := fusing.get()) is None else verdicts

    def __call__(self, texts: Array) -> Array:
        context, dropped = self.model.options.context, self.first - self.kept
        if texts.shape[1] - dropped > context:
            self.first = texts.shape[1] - (context // 2 + 1) + self.kept
            self.cache = self.model.new_cache()
        read = np.hstack([texts[:, : self.kept], texts[:, self.first :]])
        unseen = read[:, len(self.cache[0]) :]
        with no_grad(), fast(self.verdicts):
            logits = self.model(unseen, self.cache if self.cached else None, last=True).numpy()
        if not np.isfinite(logits.max(axis=1)).all():
            raise InputError("the model's logits are not finite; check its weights and your edits")
        return logits  # (K, V)


def continuation(
    model: nn.GPT,
    prompt: Sequence[int],
    sampling: Sampling,
    cached: bool = True,
    stops: Callable[[Array], bool] = lambda text: False,
    kept: int = 0,
) -> Iterator[int]:
    """The tokens that follow `prompt`, one by one, until `stops(text)`."""
    rng, next_logits = np.random.default_rng(sampling.seed), NextLogits(model, cached, kept)
    texts = np.array([prompt])  # (1, T)
    while True:
        token = sampling.choose(sampling.penalised(next_logits(texts), texts)[0], rng)
        yield token
        texts = np.column_stack([texts, [token]])
        if stops(texts[0]):
            return


def best_continuation(
    model: nn.GPT,
    prompt: Sequence[int],
    sampling: Sampling,
    cached: bool,
    stops: Callable[[Array], bool],
    tokens: int,
    ends: Collection[int],
    kept: int = 0,
) -> Iterator[int]:
    """The same by beam search, which knows its first token only when it knows its last."""
    next_logits = NextLogits(model, cached, kept)

    def next_log_p(texts: Array, parents: Array) -> Array:
        for layer in next_logits.cache:
            layer.keep(parents)
        return sampling.penalised(log_softmax(next_logits(texts)).numpy(), texts)

    yield from nn.beam_search(next_log_p, prompt, sampling.beams or 1, tokens, ends, stops)
