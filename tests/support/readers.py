"""Readers and files small enough to train in a test."""

import json

from minirc.reader import ReaderConfig
from minirc.reader.word_reader import WordReader
from minirc.squad import GoldAnswer, Question, toy
from minirc.squad.examples import training_examples

TINY = {"hidden": 4, "word_dim": 5, "char_dim": 3, "filters": 6, "heads": 2}
QUESTIONS = [
    Question(str(i), context, question, (GoldAnswer(answer, context.index(answer)),))
    for i, (context, question, answer) in enumerate(
        [
            ("The mill cost 1,000 crowns in 1802.", "What did the mill cost?", "1,000 crowns"),
            ("Owls hunt at night, and sleep by day in old trees.", "When?", "at night"),
            ("The mill cost 1,000 crowns in 1802.", "In which year was it paid for, then?", "1802"),
            ("Rain", "What fell?", "Rain"),
        ]
    )
]
EXAMPLES = training_examples(QUESTIONS)


def tiny_reader(preset="bidaf", **changes):
    return WordReader.untrained(ReaderConfig.preset(preset, **TINY | changes), EXAMPLES)


def write_toy_file(path, passages=4):
    document = toy.generate("dev")
    path.write_text(json.dumps(document | {"data": document["data"][:passages]}), encoding="utf-8")
    return path
