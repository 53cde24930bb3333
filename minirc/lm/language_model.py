"""A GPT together with its tokenizer: from text to text."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import count, islice
from numbers import Integral
from typing import Any, Self

import numpy as np

from minirc import nn
from minirc.autograd import Array, Tensor, no_grad, softmax
from minirc.autograd.support.indexing import as_ids
from minirc.autograd.support.modes import staying_plain
from minirc.errors import InputError
from minirc.files.writing import PathLike
from minirc.lm import storage
from minirc.lm.sampling import Sampling, best_continuation, continuation
from minirc.lm.tokens import INCOMPLETE, as_tokenizer, described, load_gpt
from minirc.models.trained import TrainedModel
from minirc.nn.module import evaluating
from minirc.nn.probes import taps

logger = logging.getLogger(__name__)

# The tokens in a checkpoint's example, if no trainer has said how long the training sequences are
LONGEST_EXAMPLE, PUBLISHED_EXAMPLE = 1024, 128


class LanguageModel(TrainedModel):
    """A language model together with its tokenizer, for generating text.

    `model` is an nn.GPT. `tokenizer` is a BPE, a Hugging Face tokenizer, any other object with
    `encode` and `decode`, or a string whose characters are the tokens.
    """

    model: nn.GPT
    kind = published_kind = noun = "language model"
    name, packaged = "a language model made in Python", "language-model.safetensors"
    trained_by, for_others = "`minirc lm train`", "use it with `minirc ask`"

    def __init__(self, model: nn.GPT, tokenizer: Any) -> None:
        self.model, self.length = model, min(model.options.context, LONGEST_EXAMPLE)
        self.tokenizer = as_tokenizer(tokenizer, model.options.vocabulary)
        storage.check_pair(model, self.tokenizer)

    @classmethod
    def from_published(cls, source: PathLike) -> Self:
        lm = cls(*load_gpt(source))
        lm.length = min(lm.context, PUBLISHED_EXAMPLE)
        return lm

    def description(self) -> dict[str, Any]:
        return storage.design_of(self.model) | self.tokenizer.description()

    @classmethod
    def described(cls, description: Mapping[str, Any], weights: Mapping[str, Array]) -> Self:
        return cls(storage.built(description), described(description))

    def example_text(self) -> str:
        return self.tokenizer.made_up_text(self.length)

    def example_input(self, text: str) -> list[list[int]]:
        return [self.encode(text)]

    def example_output(self, tokens: list[list[int]]) -> Tensor:
        return self.model(np.array(tokens)[:, : self.length])

    def export(self, out: PathLike) -> None:
        """Write a folder that Hugging Face's transformers opens. LoRA adapters are merged in."""
        self.tokenizer.export(self.model, out)

    @property
    def context(self) -> int:
        """The context length: the most tokens that the model reads at once."""
        return self.model.options.context

    def encode(self, text: str, after: str | None = None) -> list[int]:
        """The token ids of a whole text or, with `after`, of one that continues another."""
        if not isinstance(text, str):
            raise TypeError(f"expected a text, not {type(text).__name__}")
        ids = self.tokenizer.encode(text, after)
        if (stray := max(ids, default=0)) >= self.model.options.vocabulary:
            raise InputError(
                f"the model has no embedding for {self.tokenizer.label([stray])!r}, which was "
                "added only to its tokenizer; leave it out of the text"
            )
        return ids

    def decode(self, ids: Iterable[int]) -> str:
        """The text of these token ids."""
        return self.tokenizer.decode(self._checked(ids))

    def label(self, *ids: int) -> str:
        """How a token, or several in a row, read inside a text.

        A word has its space, and part of a character reads as its bytes: <0xE4><0xB8>.
        """
        return self.tokenizer.label(self._checked(ids))

    def _checked(self, ids: Iterable[int]) -> list[int]:
        return as_ids("token ids", list(ids), self.model.options.vocabulary).tolist()

    def tokens(self, text: str) -> list[str]:
        """The text of each token, as labels for an attention map."""
        ids = self.encode(text)
        labels, first = [self.label(i) for i in ids], self.decode(ids[:1])
        return labels if not ids or INCOMPLETE in first else [first, *labels[1:]]

    def prompt_ids(self, prompt: str) -> list[int]:
        """The ids of a prompt. One that is empty, or longer than the context, is refused."""
        ids = self.encode(prompt)
        if not prompt or not ids:
            raise InputError("the prompt is empty; give the model some text to continue")
        if len(ids) > self.context:
            raise InputError(
                f"the prompt has {len(ids):,} {self.tokenizer.unit}, and the model reads at most "
                f"{self.context:,}; shorten it"
            )
        return ids

    def next_tokens(self, prompt: str, top: int = 5) -> list[tuple[str, float]]:
        """The likeliest tokens to follow `prompt`, each with its probability."""
        with no_grad(), evaluating(self.model):
            return self.likeliest(
                self.model(np.array([self.prompt_ids(prompt)]), last=True)[0], top
            )

    def likeliest(self, logits: Tensor, top: int) -> list[tuple[str, float]]:
        """The likeliest tokens in one row of logits, each with its probability."""
        _check_count("top", top)
        p: Array = softmax(logits).numpy()
        return [(self.label(i), float(p[i])) for i in np.argsort(-p, kind="stable")[:top]]

    def generate(self, prompt: str, tokens: int = 100, **options: Any) -> str:
        """The text that follows `prompt`, without the prompt. `options` are those of `stream`."""
        return "".join(self.stream(prompt, tokens, **options))

    def stream(
        self,
        prompt: str,
        tokens: int = 100,
        *,
        stop: str | Sequence[str] | None = None,
        cache: bool = True,
        **sampling: Any,
    ) -> Iterator[str]:
        """Yield the new text piece by piece: `tokens` tokens, or fewer if the model ends it.

        It also ends with the token that completes `stop`, or one of several such strings.
        `sampling` takes `temperature`, `top_k`, `top_p`, `seed`, `beams` and `repetition_penalty`.
        """
        _check_count("tokens", tokens)
        ids, how, stops = self.prompt_ids(prompt), Sampling(**sampling), self._stopping_at(stop)
        kept = self.tokenizer.opening(ids)
        if (how.beams or 1) > 1:
            ends = self.tokenizer.ends
            steps = best_continuation(self.model, ids, how, cache, stops, tokens, ends, kept)
        else:
            steps = continuation(self.model, ids, how, cache, stops, kept)
        new = islice(self._until_the_end(steps, _open_blocks()), tokens)
        return self._as_text(ids, new)

    def _stopping_at(self, stop: str | Sequence[str] | None) -> Callable[[Array], bool]:
        """Whether a text's last token completes a stop string, which may begin in the prompt."""
        strings = [stop] if isinstance(stop, str) else [] if stop is None else stop
        if not isinstance(strings, Sequence) or not all(s and isinstance(s, str) for s in strings):
            raise InputError(f"stop must be a text or a list of texts, none empty, not {stop!r}")

        def completes(string: str, ids: Array) -> bool:
            ids = ids[-len(string.encode()) - 8 :]  # a token has at least a byte
            old = len(self.decode(ids[:-1]).rstrip(INCOMPLETE))
            return string in self.decode(ids)[max(old - len(string) + 1, 0) :]

        return lambda ids: any(completes(string, ids) for string in strings)

    def _until_the_end(self, steps: Iterator[int], blocks: list[object]) -> Iterator[int]:
        """A token is computed when it is read, so the `blocks` of the stream must still be open."""
        training = any(layer.training for _, layer in self.model.named_modules())
        for written in count():
            if not set(map(id, blocks)) <= set(map(id, _open_blocks())):
                raise InputError(
                    "this stream was made inside a `with` block that has ended, so the block would "
                    "do nothing: a token is computed only when it is read. Read the stream inside "
                    "the block, or use lm.generate there"
                )
            with evaluating(self.model) if training else nullcontext():
                token = next(steps, None)
            if token is None:
                return
            if token in self.tokenizer.ends:
                if not written:
                    logger.warning(
                        "the model ended its text at once, with %r. A chat model does that unless "
                        "the prompt is written in its chat template, which minirc does not apply",
                        self.label(token),
                    )
                return
            yield token

    def _as_text(self, before: list[int], new: Iterable[int]) -> Iterator[str]:
        """A token may hold part of a character, and its spaces may depend on the token before."""
        waiting: list[int] = []
        text = ""
        for token in new:
            waiting.append(token)
            text = self.decode(before + waiting)[len(self.decode(before)) :]
            if not text.endswith(INCOMPLETE):
                yield text
                before, waiting = waiting, []
        if waiting:
            yield text


def _open_blocks() -> list[object]:
    """The `with` blocks that record, edit or patch a model here, and `plain()`."""
    return [*taps.open_watches(), *[staying_plain] * staying_plain.get()]


def _check_count(name: str, value: object) -> None:
    if not (isinstance(value, Integral) and int(value) >= 0):
        raise InputError(f"{name} must be a whole number of 0 or more, not {value!r}")
