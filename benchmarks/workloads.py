"""What is timed. A workload can set itself up in either library, from the same weights and data."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest import mock

import numpy as np

import minirc
from minirc.autograd.arithmetic import matmul
from minirc.reader import Reader
from minirc.reader.word_reader import WordReader
from minirc.squad import Question
from minirc.squad.batches import Batch, padded

Work = tuple[float, Callable[[], object]]  # a loss to compare, and one round of work


class Workload(ABC):
    repeats = 1  # steps in a round

    @abstractmethod
    def setup(self, library: str, device: str) -> Work:
        """`library` is "minirc" or "torch". PyTorch is imported only for the second."""

    def flops(self) -> float:
        """Multiplications and additions in the matrix products of one step, or 0 if uncounted."""
        return 0.0


@dataclass
class TrainingSteps(Workload):
    """Forward, backward, clipping and Adam, with dropout on."""

    reader: WordReader
    batches: Sequence[Batch]

    def __post_init__(self) -> None:
        self.repeats = len(self.batches)

    def setup(self, library: str, device: str) -> Work:
        model: Any = self.reader.model
        if library == "torch":
            import torch

            from benchmarks.torch_models import TorchReader

            model = TorchReader(model).to(device)
            parameters = [p for p in model.parameters() if p.requires_grad]
            optimizer: Any = torch.optim.Adam(parameters, fused=True)
            clip: Any = torch.nn.utils.clip_grad_norm_
            model.exact = True
            with torch.no_grad():
                loss = model.eval().loss(self.batches[0]).item()
            model.exact = False
        else:
            parameters = model.to(device).parameters()
            optimizer, clip = minirc.optim.Adam(parameters), minirc.optim.clip_grad_norm
            loss = model.eval().loss(self.batches[0]).item()
        model.train()

        def steps() -> None:
            for batch in self.batches:
                optimizer.zero_grad()
                model.loss(batch).backward()
                clip(parameters, 5.0)
                optimizer.step()

        return loss, steps

    def flops(self) -> float:
        with _counting_flops() as counts:
            for batch in self.batches:
                self.reader.model(batch)
        return 3 * sum(counts) / self.repeats


@dataclass
class Prediction(Workload):
    """From text to answers. The two share minirc's tokeniser, batches and span choice."""

    reader: WordReader
    questions: Sequence[Question]

    def setup(self, library: str, device: str) -> Work:
        reader: Any = copy.copy(self.reader)
        if library == "torch":
            from benchmarks.torch_models import TorchReader

            model = TorchReader(reader.model).to(device).eval()
            reader._logits = partial(_in_turn, reader, lambda rows: model(reader.batcher(rows)))
        else:
            reader.model.to(device)
        first = self.questions[0]
        loss = -np.log(reader.answer(first.context, first.question).probability)
        return loss, lambda: reader.predict(self.questions)


@dataclass
class DistilBertPrediction(Workload):
    """The same for a published DistilBERT, beside the model of transformers."""

    source: str
    questions: Sequence[Question]

    def setup(self, library: str, device: str) -> Work:
        reader: Any = Reader.load(self.source)
        if library == "torch":
            from benchmarks.torch_models import distilbert

            model = distilbert(self.source, device)
            reader._logits = partial(_in_turn, reader, lambda rows: model(*padded(rows)))
        else:
            reader.model.to(device)
        readings = reader.read([(q.context, q.question) for q in self.questions[:3]])
        loss = -sum(reading.log_probabilities.mean() for _, reading in readings)
        return loss, lambda: reader.predict(self.questions)


def _in_turn(
    reader: Reader, forward: Callable[[list[Any]], Any], inputs: Sequence[Any]
) -> Iterator[tuple[int, minirc.Array]]:
    """A reader's `_logits` for PyTorch: the same batches, one at a time on all the cores."""
    import torch

    for group in reader._groups(inputs):
        with torch.inference_mode():
            output = forward([inputs[i] for i in group])
        yield from zip(group, output.cpu().numpy(), strict=True)


class TransformerBlock(Workload):
    """Forward and backward through one encoder block: 32 × 128 tokens, d = 256, 4 heads."""

    repeats = 4

    def __init__(self) -> None:
        self.block = minirc.nn.TransformerEncoder(256, 4, num_layers=1).layers[0]
        self.x, self.upstream = np.random.default_rng(0).standard_normal((2, 32, 128, 256), "f")

    def setup(self, library: str, device: str) -> Work:
        block: Any = self.block
        if library == "torch":
            from benchmarks.torch_models import encoder_block

            block = encoder_block(block)
        block.to(device)
        x, upstream = (_leaf(library, device, array) for array in (self.x, self.upstream))
        upstream = upstream.detach()

        def steps() -> None:
            for _ in range(self.repeats):
                block.zero_grad()
                x.grad = None
                block(x).backward(upstream)

        return ((block(x) - upstream) ** 2).mean().item(), steps

    def flops(self) -> float:
        with _counting_flops() as counts:
            self.block(minirc.Tensor(self.x))
        return 3 * sum(counts)


class SmallOperations(Workload):
    """Forward and backward through 101 operations on 6 × 16 arrays: the engine's own overhead."""

    repeats = 300

    def setup(self, library: str, device: str) -> Work:
        rng = np.random.default_rng(0)
        shapes = (6, 16), (16, 16), (16,)
        x, w, b = (_leaf(library, device, rng.standard_normal(s, "f") / 4) for s in shapes)

        def chain() -> Any:
            h = x
            for _ in range(20):
                h = (h @ w + b).tanh() * 0.5 + h
            return h.sum()

        def steps() -> None:
            for _ in range(self.repeats):
                chain().backward()

        return chain().item(), steps


def _leaf(library: str, device: str, array: minirc.Array) -> Any:
    if library == "torch":
        import torch

        return torch.tensor(array, device=device, requires_grad=True)
    return minirc.Tensor(minirc.Tensor(array).to(device).data, requires_grad=True)


@contextmanager
def _counting_flops() -> Iterator[list[int]]:
    """Count the products of a plain forward pass. A backward pass has twice as many."""
    counts, forward = [], matmul.forward

    def counted(a: minirc.Array, b: minirc.Array) -> Any:
        y, backward = forward(a, b)
        counts.append(2 * y.size * a.shape[-1])
        return y, backward

    with mock.patch.object(matmul, "forward", counted), minirc.plain(), minirc.no_grad():
        yield counts
