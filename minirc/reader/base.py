"""Reader: a trained model, with all that it takes to get from text to an answer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from minirc import nn
from minirc.errors import InputError
from minirc.reader.spans import Answer, Reading
from minirc.squad import Question
from minirc.squad.limits import check_passage, check_question
from minirc.storage import PathLike


class Reader(ABC):
    """Answers a question with a span of a passage. Get one from `Reader.load`."""

    model: nn.Module

    @staticmethod
    def load(source: PathLike, device: str = "cpu") -> Reader:
        """Open a run folder (its best checkpoint), a checkpoint file, or a published DistilBERT."""
        from minirc.reader.loading import load_reader  # it imports the subclasses

        reader = load_reader(source)
        reader.model.eval().to(device)
        return reader

    @abstractmethod
    def read(self, pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[int, Reading]]:
        """Yield (index, reading) for each (context, question), in any order."""

    def answer(self, context: str, question: str, *, greedy: bool = False) -> Answer:
        """The likeliest span. With `greedy`, the likeliest start and then its likeliest end."""
        check_passage(context)
        check_question(question)
        [(_, reading)] = self.read([(context, question)])
        return reading.answer(greedy)

    def predict(
        self, questions: Sequence[Question], *, greedy: bool = False, progress: bool = False
    ) -> dict[str, str]:
        """The answer to each question, by its id. `progress` shows a bar on standard error."""
        from tqdm import tqdm  # slow to import, and `answer` has no need of it

        for question in questions:
            try:
                check_passage(question.context)
                check_question(question.question)
            except InputError as error:
                raise InputError(f"question {question.id}: {error}") from error
        readings = self.read([(question.context, question.question) for question in questions])
        bar = tqdm(
            readings, "predicting", len(questions), False, unit="q", disable=not progress or None
        )
        texts = {index: reading.answer(greedy).text for index, reading in bar}
        return {question.id: texts[index] for index, question in enumerate(questions)}
