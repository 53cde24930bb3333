"""The generator of the synthetic toy set in data/. To write it: python -m minirc.squad.toy data

A passage tells where three animals live, what they eat and when they wake, in random order, and
all nine facts are asked for. So each answer has two distractors of its own kind and two about its
own animal, and no reader that ignores the question can get more than one in nine exactly right.
"""

import json
import random
import sys
from pathlib import Path
from typing import Any

from minirc.files.writing import write_text

ANIMALS = "otter fox heron badger owl hare toad crow mole deer swan newt"
FACTS = {  # the question: how the passage puts it, and what the answer can be
    "Where does the {} live?": (
        ["The {} lives in ", "Home for the {} is "],
        "the old mill|a hollow oak|the reeds|a stone barn|the north wood|a ditch|the orchard",
    ),
    "What does the {} eat?": (
        ["The {} eats ", "The {} feeds on "],
        "green apples|acorns|small fish|wild red berries|beetles|fresh clover|barley",
    ),
    "When does the {} wake?": (
        ["The {} wakes at ", "The {} gets up at "],
        "dawn|noon|dusk|midnight|first light|half past six|ten",
    ),
}
SPLITS = {"train": (200, 1), "dev": (30, 2)}  # passages, seed


def generate(split: str) -> dict[str, Any]:
    """The "train" or "dev" part, in SQuAD's format."""
    count, seed = SPLITS[split]
    rng = random.Random(seed)
    names = [f"synthetic-{split}-{number}" for number in range(count)]
    articles = [{"title": name, "paragraphs": [_paragraph(name, rng)]} for name in names]
    return {"version": "1.1", "note": "Synthetic: made by minirc.squad.toy", "data": articles}


def _paragraph(name: str, rng: random.Random) -> dict[str, Any]:
    animals = rng.sample(ANIMALS.split(), 3)
    facts = [
        (question.format(animal), rng.choice(openings).format(animal), answer)
        for question, (openings, answers) in FACTS.items()
        for animal, answer in zip(animals, rng.sample(answers.split("|"), 3), strict=True)
    ]
    rng.shuffle(facts)
    context, qas = "", []
    for number, (question, opening, answer) in enumerate(facts):
        gold = {"text": answer, "answer_start": len(context + opening)}
        qas.append({"id": f"{name}-{number}", "question": question, "answers": [gold]})
        context += f"{opening}{answer}. "
    return {"context": context.rstrip(), "qas": qas}


if __name__ == "__main__":
    for split in SPLITS:
        write_text(Path(sys.argv[1], f"toy-{split}.json"), json.dumps(generate(split)) + "\n")
