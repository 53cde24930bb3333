"""The demo: a small BiDAF learns the synthetic toy set, unless its questions are hidden."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import resources

from matplotlib.figure import Figure

import minirc
from minirc.course.lessons import train_small
from minirc.reader.word_reader import WordReader
from minirc.squad import Question, read_questions, tokenize
from minirc.squad.examples import Example
from minirc.training.progress import ProgressBar
from minirc.viz.heat_map import heat_map

PASSAGE = (
    "The Rhine rises in the Swiss Alps and flows north through Germany. After about 1,230 "
    "kilometres it reaches the North Sea near Rotterdam, the busiest port in Europe."
)
QUESTION = "Which city is the busiest port in Europe?"


def toy_questions(split: str) -> list[Question]:
    """The "train" or "dev" part of the synthetic toy set that ships with minirc."""
    with resources.as_file(resources.files("minirc_data") / f"toy-{split}.json") as path:
        return read_questions(path)


def hide_questions(questions: Sequence[Question]) -> list[Question]:
    return [replace(question, question="?") for question in questions]


def train_small_reader(questions: Sequence[Question]) -> WordReader:
    with ProgressBar(0) as bar:
        return train_small("bidaf", questions, steps=400, bar=bar)


def attention_figure(reader: WordReader, question: Question) -> Figure:
    """For each word of the passage, the question words that it attends to."""
    passage, words = (tuple(tokenize(text).words) for text in (question.context, question.question))
    with minirc.no_grad(), minirc.nn.record_attention(reader.model) as maps:
        reader.model(reader.batcher([Example(passage, words)]))
    weights = maps["attention.context_to_question"].numpy()[0]  # (N, M)
    return heat_map(weights.T, words, passage, "Context to question: each column sums to 1")
