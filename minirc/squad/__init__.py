"""SQuAD and its kin: question files, tokens, word vectors and scores. Nothing here is a Tensor."""

from minirc.files.reading import read_text
from minirc.squad.formats.prediction_files import read_predictions
from minirc.squad.formats.question_files import read_questions
from minirc.squad.limits import check_passage, check_question
from minirc.squad.metrics import evaluate
from minirc.squad.questions import GoldAnswer, Question, answered
from minirc.squad.tokens import Tokens, tokenize
from minirc.squad.vectors import WordVectors, read_vectors

__all__ = [
    "GoldAnswer",
    "Question",
    "Tokens",
    "WordVectors",
    "answered",
    "check_passage",
    "check_question",
    "evaluate",
    "read_predictions",
    "read_questions",
    "read_text",
    "read_vectors",
    "tokenize",
]
