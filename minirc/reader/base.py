"""Reader: a trained model, with all that it takes to get from text to an answer."""

from __future__ import annotations

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, ClassVar

import numpy as np

from minirc import nn
from minirc.autograd import Array, Tensor, fast, no_grad, plain
from minirc.autograd.support.modes import fusing
from minirc.errors import InputError
from minirc.files.writing import PathLike
from minirc.models.trained import TrainedModel
from minirc.nn.module import evaluating
from minirc.nn.probes.taps import unwatched
from minirc.reader.answering import Answerer
from minirc.reader.explain.explanation import Explanation
from minirc.reader.explain.gradients import record_with_gradients
from minirc.reader.explain.labels import Words, describe_maps, label_maps
from minirc.reader.parallel import map_on_cores
from minirc.reader.spans import Reading, choose_span, rank_spans
from minirc.reader.windows import Passage, Window, join_windows, shares
from minirc.squad import Tokens, tokenize
from minirc.squad.limits import check_passage, check_question

NEXT_BEST = 5
FEW = 2  # questions, or windows of a passage: checking a fused twin takes as long as running these
# The start of a checkpoint's example, with something for each rule of a tokenizer
PASSAGE = "In 1802, Tom's 2 well-fed owls (cost: $1,000.50) didn't hunt near Zürich. Why? "


class Reader(TrainedModel, Answerer):
    """Answers a question with a span of a passage. Get one from `Reader.load`."""

    max_answer: int  # tokens
    name, noun, packaged = "a reader made in Python", "reader", "reader.safetensors"
    trained_by, for_others = "`minirc train`", "use it with `minirc lm`"
    kind: ClassVar[str | None] = None  # each subclass names its own
    published_kind = "BERT reader"
    published_example = "distilbert/distilbert-base-cased-distilled-squad"

    def export(self, out: PathLike) -> None:
        """Write a folder that Hugging Face's transformers opens."""
        raise InputError(
            "transformers has no class for the readers that --preset makes; only one that was "
            "fine-tuned with `minirc train --model` can be exported"
        )

    def explain(self, context: str, question: str, *, greedy: bool = False) -> Explanation:
        """The answer, the next-best answers, and every attention map with its gradient.

        The model's parameters, their `.grad` and its mode stay as they were.
        """
        check_passage(context)
        check_question(question)
        [passage] = self._prepare([(context, question)])
        [(_, reading)] = self._read([passage])
        p_start, p_end = reading.probabilities
        span = choose_span(p_start, p_end, self.max_answer, greedy)

        windows = zip(passage.windows, shares(passage.parts), strict=True)
        window, share = next((window, share) for window, share in windows if span[0] < share.stop)
        recorded = record_with_gradients(
            self.model, lambda: self._forward([window.input]), window, share, reading, span
        )
        return self._explanation(question, reading, span, window, recorded)

    def _explanation(
        self,
        question: str,
        reading: Reading,
        span: tuple[int, int],
        window: Window,
        recorded: dict[str, Tensor],
    ) -> Explanation:
        p_start, p_end = reading.probabilities
        ranked = rank_spans(p_start, p_end, self.max_answer, NEXT_BEST + 1)
        rivals = [other for other in ranked if other != span][:NEXT_BEST]
        words = self._words(window, reading.tokens, question).for_model(self.model)
        layers = describe_maps(self.model, recorded, words, self._trial)
        return Explanation(
            context=reading.context,
            question=question,
            answer=reading.cut_out(span, p_start, p_end),
            next_best=[reading.cut_out(rival, p_start, p_end) for rival in rivals],
            tokens=reading.tokens,
            span=span,
            p_start=p_start,
            p_end=p_end,
            window=range(window.part.start, window.part.stop),
            words=words,
            maps=label_maps(recorded, layers, words),
            layers=layers,
            model=self.name,
        )

    def read(self, pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[int, Reading]]:
        """Yield (index, reading) for each (context, question), in any order."""
        return self._read(self._prepare(pairs))

    def _read(self, passages: Sequence[Passage]) -> Iterator[tuple[int, Reading]]:
        """Batch the windows of all the passages, and join each passage's once they are all read."""
        owners = [(i, n) for i, own in enumerate(passages) for n in range(len(own.windows))]
        inputs = [window.input for passage in passages for window in passage.windows]
        done: dict[int, dict[int, Array]] = defaultdict(dict)
        for i, logits in self._logits(inputs):
            index, number = owners[i]
            passage, found = passages[index], done[index]
            found[number] = logits[:, passage.windows[number].inside]
            if len(found) == len(passage.windows):
                del done[index]
                joined = join_windows(passage.parts, [found[n] for n in sorted(found)])
                yield index, Reading(passage.context, passage.tokens, joined, self.max_answer)

    def _logits(self, inputs: Sequence[Any]) -> Iterator[tuple[int, Array]]:
        """Each input's index and its logits (2, N), without dropout."""
        verdicts = fusing.get()  # an open `fast()` block goes on, or many inputs open one
        if verdicts is None and len(inputs) > FEW:
            verdicts = {}

        def run(group: list[int]) -> Array:
            with no_grad(), nullcontext() if verdicts is None else fast(verdicts):
                return self._forward([inputs[i] for i in group]).numpy()

        groups, on_cpu = list(self._groups(inputs)), self.model.parameters()[0].device == "cpu"
        results = map_on_cores(run, groups) if on_cpu else map(run, groups)
        with evaluating(self.model):
            for group, logits in zip(groups, results, strict=True):
                yield from zip(group, logits, strict=True)

    def _trial(self) -> tuple[dict[str, Tensor], Words]:
        """The maps of a tiny passage and a shorter question, and their words."""
        [passage] = self._prepare([("a a a a a a a", "a a")])
        with (
            no_grad(),
            plain(),
            unwatched(),
            evaluating(self.model),
            nn.record_attention(self.model) as maps,
        ):
            self._forward([passage.windows[0].input])
        return maps, self._words(passage.windows[0], passage.tokens, "a a")

    def example_text(self) -> list[str]:
        """A passage and a question."""
        known = [*self._words_known(), "."]
        words = [known[i] for i in np.random.default_rng(0).integers(len(known), size=self.length)]
        return [PASSAGE + " ".join(words), f"Who didn't {' '.join(words[:5])} Tom's owls?"]

    # What each kind of reader supplies

    @abstractmethod
    def _words_known(self) -> Iterable[str]: ...

    def _tokeniser(self) -> object:
        """Equal for two readers if they cut every passage into the same tokens."""
        return tokenize

    @abstractmethod
    def _prepare(self, pairs: Sequence[tuple[str, str]]) -> list[Passage]:
        """Cut each (context, question) into tokens and windows."""

    @abstractmethod
    def _groups(self, inputs: Sequence[Any]) -> Iterable[list[int]]:
        """The indices of the windows' inputs, in batches that need little padding."""

    @abstractmethod
    def _forward(self, inputs: Sequence[Any]) -> Tensor:
        """Pad one batch and run the model: the start and end logits, (B, 2, N)."""

    @abstractmethod
    def _words(self, window: Window, tokens: Tokens, question: str) -> Words:
        """The labels of one window's attention maps. `tokens` are the whole passage's."""
