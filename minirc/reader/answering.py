"""What one reader and an ensemble have in common: from readings to answers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from minirc.errors import InputError
from minirc.reader.spans import Answer, Reading
from minirc.squad import Question
from minirc.squad.limits import check_passage, check_question


class Answerer(ABC):
    """Whatever can score a passage's tokens as starts and ends can answer questions."""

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
