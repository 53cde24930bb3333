"""The texts to start from. The lab opens on a model's first."""

from minirc.lm import LanguageModel
from minirc.lm.tokens import Characters
from minirc.reader import Reader

Example = tuple[str, dict[str, str]]  # a title, and the text of each field

TOWER = (
    "The iron tower in Paris was built in 1889 by the engineer Gustave Eiffel, for a world's fair."
)
READING = [
    ("Who built the tower?", TOWER, "Who built the tower?"),
    ("When was it built?", TOWER, "When was the tower built?"),
    (
        "Two people, two years",
        "Anna founded the school in 1921, and her brother Peter opened the library in 1934.",
        "When was the library opened?",
    ),
    (
        "A misleading sentence",
        "The river rises in the northern hills and reaches the sea at Lisbon. "
        "Another river reaches the lake at Geneva.",
        "Where does the river reach the sea?",
    ),
    (
        "A reason",
        "Owls hunt at night because their prey cannot see them in the dark. By day they sleep.",
        "Why do owls hunt at night?",
    ),
]
WORD_PIECES = [
    ("Who gets the milk?", "After John and Mary went to the store, John gave a bottle of milk to"),
    ("Copying a new name", "Mrs Quillon met Mr Varnak at the gate. “Good morning,” said Mr Var"),
    ("A fact", "The Eiffel Tower stands in the city of"),
    ("Counting on", "Monday, Tuesday, Wednesday,"),
]
CHARACTERS = [
    ("Finishing a word", "the president of the United Stat"),
    ("Copying random letters", "qzKv7jWx4bqzKv7j"),
    ("Closing a bracket", "He was born in the city (in 1921"),
]


def examples_for(model: Reader | LanguageModel) -> list[Example]:
    if isinstance(model, Reader):
        return [(title, {"passage": p, "question": q}) for title, p, q in READING]
    prompts = WORD_PIECES
    if isinstance(model.tokenizer, Characters):  # it may have been trained on any text
        known = model.tokenizer.alphabet
        prompts = [(title, text) for title, text in CHARACTERS if set(text) <= set(known)]
        prompts = prompts or [("Its characters", known[-16:])]
        prompts = [(title, text[-model.context :]) for title, text in prompts]
    return [(title, {"prompt": text}) for title, text in prompts]
