"""What each attention layer of a reader is for, and which words its rows and columns stand for."""

from dataclasses import dataclass
from typing import Literal

Side = Literal["question", "passage", "both"]


@dataclass(frozen=True)
class Words:
    """All the words of one window and its question, in one list, and where each text lies in it."""

    all: list[str]
    question: range
    passage: range

    def places(self, side: Side) -> range:
        return range(len(self.all)) if side == "both" else getattr(self, side)

    def on(self, side: Side) -> list[str]:
        return [self.all[place] for place in self.places(side)]


@dataclass(frozen=True)
class Layer:
    """The words of `rows` attend to those of `columns`. With None, one vector does."""

    title: str
    rows: Side | None
    columns: Side
    about: str


FIXED = {
    "attention.context_to_question": Layer(
        "Context to question",
        "passage",
        "question",
        "Each passage word takes a weighted mean of the question's words.",
    ),
    "attention.question_to_context": Layer(
        "Question to context",
        None,
        "passage",
        "One weighted mean of the passage, which favours words that are like any question word.",
    ),
    "self_attention.context_to_context": Layer(
        "Self-attention",
        "passage",
        "passage",
        "Each passage word gathers evidence from the rest of the passage.",
    ),
    "output.question_pooling": Layer(
        "Pointer: question",
        None,
        "question",
        "The pointer's first state is this weighted mean of the question's words.",
    ),
    "output.start": Layer(
        "Pointer: start",
        None,
        "passage",
        "These weights are the output itself: the chance that the answer starts at each word.",
    ),
    "output.end": Layer(
        "Pointer: end",
        None,
        "passage",
        "These weights are the output itself: the chance that the answer ends at each word.",
    ),
}


def describe_layer(name: str) -> Layer:
    """The layer that `record_attention` calls `name`, in a ReaderModel or a DistilBert."""
    match name.split("."):
        case ["encoder", "blocks", "layers", depth, "attention", weights]:
            # The shared encoder runs on the passage, and then again on the question.
            side: Side = "question" if weights.endswith("#2") else "passage"
            about = f"The encoder reads the {side} alone, before passage and question meet."
            return Layer(f"Encoder layer {depth}, {side}", side, side, about)
        case ["modeling", "blocks", "layers", depth, "attention", _]:
            about = "The passage's words, which have seen the question, attend to each other."
            return Layer(f"Modeling layer {depth}", "passage", "passage", about)
        case ["encoder", "layers", depth, "attention", _]:
            about = "Question and passage are one sequence, so any word may attend to any other."
            return Layer(f"Layer {depth}", "both", "both", about)
    if name not in FIXED:
        raise LookupError(f"to explain the attention map {name!r}, add it to FIXED in {__file__}")
    return FIXED[name]
