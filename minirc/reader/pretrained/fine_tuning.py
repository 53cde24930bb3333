"""Fine-tuning a pretrained encoder as a reader: a new answer head, and small steps for the rest.

reader/trainer.py orders the questions. B: questions in a batch, N: word pieces.
"""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from typing import Any

import numpy as np

from minirc import nn
from minirc.autograd import Array, Mask, Tensor
from minirc.errors import InputError
from minirc.files.reading import counted
from minirc.files.writing import PathLike
from minirc.models import huggingface
from minirc.models.weights import holding
from minirc.reader.config import TrainSettings
from minirc.reader.pretrained.bert_reader import PretrainedReader
from minirc.reader.trainer import Group, ReaderTrainer
from minirc.squad import Question
from minirc.squad.batches import Ids, padded
from minirc.squad.cropping import cropped

logger = logging.getLogger(__name__)

RECIPE: dict[str, Any] = {
    "batch_size": 16,
    "lr": 1.4e-4,
    "lr_boost": 8.0,
    "freeze": 0.33,
    "weight_decay": 0.01,
    "warmup": 30,
    "cooldown": 0.6,
    "clip": 1.0,
    "crop": 0.85,
    "crop_length": 80,
    "eval_every": 5000,
}
EPOCHS = 2
FEWEST_ROWS = 4  # for a worker
MOST_WEIGHTS = 1e8  # above this, a worker's copy of the model costs too much memory


def new_reader(source: PathLike) -> PretrainedReader:
    """A published encoder, ready to be fine-tuned."""
    found = huggingface.load(source, nn.BERT)
    return PretrainedReader(with_answer_head(found.model), found.tokenizer, found.kept)


def with_answer_head(model: nn.BERT) -> nn.BERT:
    """The same encoder. It keeps its answer head, or gets a new one in place of any other."""
    if model.output is not None:
        return model
    weights = {k: p.data for k, p in model.named_parameters() if not k.startswith("predictions.")}
    head = nn.Linear(model.options.dim, 2).state_dict()
    weights |= {f"output.{name}": 0.3 * array for name, array in head.items()}
    return holding(lambda: nn.BERT(**asdict(replace(model.options, head="answer"))), weights)


class PieceCorpus:
    """The training questions as word pieces, each with its answer's first and last piece."""

    def __init__(self, reader: PretrainedReader, questions: Sequence[Question]) -> None:
        self.cls, self.sep = map(reader.tokenizer.token_to_id, ("[CLS]", "[SEP]"))
        self.window = reader.window_size
        self.passages, self.questions, spans, skipped = [], [], [], []
        pieces = cache(reader.pieces)  # a passage has several questions
        for question in questions:
            passage = pieces(question.context)
            asked = reader.pieces(question.question).ids[: reader.max_question]
            room = self.window - len(asked) - 3
            if found := [(i, j) for i, j in question.spans(passage.tokens) if j - i < room]:
                self.passages.append(passage.ids)
                self.questions.append(asked)
                spans.append(found[0])
            else:
                skipped.append(question.id)
        if skipped:
            reason = "not trained on, as the answer is not in the passage or is too long"
            logger.warning("%s: %s", reason, counted(skipped))
        if not spans:
            raise InputError("nothing to train on: no answer was found in its passage")
        self.spans = np.array(spans)
        self.passage_lengths = np.array([len(ids) for ids in self.passages])
        self.question_lengths = np.array([len(ids) for ids in self.questions])
        # For cropping. A short piece says little, so it does not count as shared.
        names = [
            reader.tokenizer.id_to_token(i) or "" for i in range(len(reader.model.words.weight))
        ]
        self.is_long = np.array([len(name.lstrip("#")) > 3 for name in names])
        self.ends_sentence = np.isin(names, [".", "?", "!", "。"])

    def __len__(self) -> int:
        return len(self.spans)

    def batch(self, chosen: Ids, length: int | None) -> tuple[Array, Mask, Ids]:
        """ "[CLS] question [SEP] passage [SEP]", its mask, and the answers' spans (B, 2).

        A passage is cropped to `length` if its answer allows, and always to what the model reads.
        """
        passages, real = padded([self.passages[i] for i in chosen])
        questions, is_asked = padded([self.questions[i] for i in chosen])
        spans, before = self.spans[chosen], self.question_lengths[chosen] + 2
        kept = np.minimum(self.passage_lengths[chosen], self.window - before - 1)
        if length is not None:
            kept = np.minimum(kept, np.maximum(length, spans[:, 1] - spans[:, 0] + 1))
        asked = np.where(is_asked & self.is_long[questions], questions, -1)
        stems, ends = np.where(real, passages, -1), self.ends_sentence[passages]
        passages, spans = cropped(stems + 1, stems, ends, asked, spans, kept, kept.max())  # 0 pads
        inputs = [
            [self.cls, *self.questions[i], self.sep, *(passage[:count] - 1), self.sep]
            for i, passage, count in zip(chosen, passages, kept, strict=True)
        ]
        return *padded(inputs), spans + before[:, None]


def loss_of(model: nn.BERT, corpus: PieceCorpus, group: Group, rows: range) -> Tensor:
    """The mean of the start's and the end's cross-entropy, for some questions of a group."""
    ids, mask, spans = corpus.batch(group.questions[rows], group.length)
    return nn.cross_entropy(model(ids, mask), spans, mask[:, None])  # logits (B, 2, N)


class FineTuner(ReaderTrainer):
    """The word pieces' vectors stay frozen: a short run meets few of them, and they are many."""

    def __init__(
        self,
        reader: PretrainedReader,
        questions: Sequence[Question],
        settings: TrainSettings,
        held_out: Sequence[Question] = (),
    ) -> None:
        model = reader.model
        count = round(settings.freeze * model.options.num_layers)
        frozen: list[nn.Module | None] = [model.words, *model.encoder.layers[:count]]
        if count:  # with all that is below them, so that the backward pass stops there
            frozen += [model.positions, model.segments, model.norm]
        for layer in filter(None, frozen):
            for parameter in layer.parameters():
                parameter.requires_grad = False
        for parameter in model.parameters():  # an update is slow on a transposed array
            parameter.data = parameter.data.copy(order="C")
        corpus = PieceCorpus(reader, questions)
        self.start(reader, corpus, partial(loss_of, model, corpus), settings, held_out)

    def groups(self) -> list[dict[str, Any]]:
        """The head is new, and the biases and gains are few, so they bear larger steps."""
        if self.settings.lr_boost == 1:  # a saved state numbers the parameters group by group
            return super().groups()
        model: Any = self.model
        every, head = model.parameters(), model.output.weight
        return [
            {"params": [p for p in every if p.ndim > 1 and p is not head]},
            {
                "params": [p for p in every if p.ndim == 1 or p is head],
                "lr": self.settings.lr * self.settings.lr_boost,
            },
        ]

    def most_workers(self) -> int:
        weights = sum(p.size for p in self.model.parameters())
        rows = min(self.settings.batch_size, len(self.corpus))
        return rows // FEWEST_ROWS if 1e5 < weights < MOST_WEIGHTS else 1
