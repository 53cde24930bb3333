"""The guided experiments for a language model."""

import numpy as np

from minirc.lab.examples import examples_for, repetition_for
from minirc.lab.experiment import Scene
from minirc.lab.guides import Guide, Step, require
from minirc.lab.known_heads import MARKED, known_heads
from minirc.lab.prompting import PromptExperiment
from minirc.lm import LanguageModel

MOSTLY = 0.3  # the least weight of which a step says that a head attends there
SUMS_TO_ONE = (
    "Each row sums to 1, over the tokens that the mask allows. The first token can attend only to "
    "itself, so its weight is 1 in every head."
)
SUMS_FREELY = (
    "A uniform row is a plain average of the tokens that the mask allows. This model's own rows "
    "need not sum to 1, so there even the first token may have another weight."
)


def _ranked(lm: LanguageModel, letter: str, kind: str) -> dict[str, float]:
    """Each head's score as one of this kind, the highest first."""
    scores = {head: its[letter] for head, its in known_heads(lm).items()}
    highest = max(scores.values())
    require(highest >= MARKED, f"it has no {kind} head, as the best score is {highest:.2f}")
    return dict(sorted(scores.items(), key=lambda entry: -entry[1]))


def causal_mask(lm: LanguageModel) -> Guide:
    prompt = examples_for(lm)[0][1]["prompt"]
    middle = (len(prompt) + 1) // 2
    half = prompt[: space if (space := prompt.rfind(" ", 2, middle)) > 0 else middle]
    short, whole = (Scene(PromptExperiment(lm, text)) for text in (half, prompt))
    words, maps = short.after.view.words, [each.id for each in short.after.view.maps]
    count, first = len(words), maps[0]
    require(count > 1 and whole.after.view.words[:count] == words, "its example cannot be halved")
    moved = max(abs(whole.weights(m)[:count, :count] - short.weights(m)).max() for m in maps)
    require(moved < 5e-4, f"a later token moves an earlier one's weights by {moved:.3f}")
    uniform = whole.edited("make_uniform", first)
    rows, sums = uniform.weights(first), [whole.weights(m).sum(axis=1) for m in maps]
    steps = [
        Step(
            "Each row of a map holds one token's attention weights. If the prompt gets longer, "
            f"will the {count} rows that are here now change?",
            f"Add “{prompt[len(half) :]}” to the prompt.",
            f"New rows appear below. In all {len(maps)} maps, the largest change in an old row is "
            f"{moved:.3f}.",
            "The causal mask hides every later token, so the upper right of each map is empty. "
            "That is why an autoregressive model, which generates one token at a time, can store "
            "the keys and values of earlier tokens and use them again (the KV cache).",
            whole.showing(first),
        ),
        Step(
            "Suppose that a head gave the same weight to every token that the mask allows. Which "
            "weights would the first row have? And the second?",
            f"Choose {whole.title(first)}, and press Make uniform.",
            f"The first token gives itself {rows[0, 0]:.3f}. The second gives {rows[1, 0]:.3f} to "
            f"the first and {rows[1, 1]:.3f} to itself.",
            SUMS_TO_ONE if np.allclose(sums, 1, atol=1e-3) else SUMS_FREELY,
            uniform.showing(first, 1, 0),
        ),
    ]
    return Guide(short.showing(first), steps)


def previous_token(lm: LanguageModel) -> Guide:
    heads = _ranked(lm, "P", "previous-token")
    best, worst = next(iter(heads)), next(reversed(heads))
    prompt = examples_for(lm)[0][1]["prompt"]
    jumbled = " ".join(prompt.split(" ")[::-1]) if " " in prompt else prompt[::-1]
    plain, backwards = (Scene(PromptExperiment(lm, text)) for text in (prompt, jumbled))
    sharpest = [head for head in heads if heads[head] > heads[best] - 0.05][:3]

    def averages(scene: Scene) -> str:
        means = {name: np.diagonal(scene.weights(name), -1).mean() for name in sharpest}
        require(min(means.values()) >= MOSTLY, "its previous-token head attends elsewhere here")
        listed = "; ".join(f"{mean:.2f} in {scene.title(name)}" for name, mean in means.items())
        return f"The average weight on the previous token is {listed}."

    steps = [
        Step(
            "In a previous-token head, each token attends to the one before it. What does the "
            "map of such a head look like?",
            "Look through the grid, and choose the head that does this most clearly. The letter "
            "P marks the candidates.",
            f"The map is a line just below the diagonal. {averages(plain)}",
            "A row is a query and a column is a key, so row 5 has its weight in column 4. The head "
            "copies information about each token into the residual stream at the next position, "
            "where later layers can read it.",
            plain.showing(best),
            sharpest,
        ),
        Step(
            "Does this head need the text to make sense?",
            f"Replace the prompt with “{jumbled}”.",
            f"The line is still there. {averages(backwards)}",
            "Its queries and keys match by position, whichever tokens stand there. An induction "
            "head builds on this: see “Break copying”.",
            backwards.showing(best),
            sharpest,
        ),
    ]
    return Guide(plain.showing(worst), steps)


def copying(lm: LanguageModel) -> Guide:
    heads = _ranked(lm, "I", "induction")
    copiers, other = [head for head in heads if heads[head] >= MARKED], next(reversed(heads))
    best = copiers[0]
    once, again = repetition_for(lm)
    before, twice = (Scene(PromptExperiment(lm, text)) for text in (once, once + again))
    place, last = len(lm.encode(again.lstrip())), len(twice.after.view.words) - 1
    copied = (lm.encode(once)[place],)
    word, weight = twice.quoted(copied), twice.weights(best)[last, place]
    require(twice.best == copied and weight >= MOSTLY, f"it does not copy “{once}”")
    broken = twice.edited("knock_out", *copiers)
    left = broken.after.p(copied) / broken.before.p(copied)
    require(left < 1 / 3, "it copies without its induction heads")
    steps = [
        Step(
            "This prompt is a list in no meaningful order. If it starts again, can the model "
            "tell what comes next?",
            f"Add “{again}” to the prompt.",
            f"The likeliest next token is {twice.verdict()}.",
            "The model cannot have learned this list in training. It copies from the prompt.",
            twice.showing(other),
        ),
        Step(
            "To copy, what must the last token attend to: its first occurrence, or another token?",
            f"Choose {twice.title(best)}, and look at the last row.",
            f"The last token gives {weight:.2f} of its weight to {word}, one position after its "
            "own first occurrence.",
            "This is an induction head. A previous-token head has stored at each position which "
            "token came before it. So this head can find the position that follows an earlier copy "
            "of the current token.",
            twice.showing(best, last, place),
            [best],
        ),
        Step(
            f"The letter I marks the induction heads: {len(copiers)} of the {len(heads)} heads. "
            "Can the model copy without them?",
            "Choose each head that is marked I, and press Knock out.",
            broken.change(copied),
            "Removing a part to see what it does is called ablation. Here it shows that the other "
            f"heads cannot copy {word} well enough. Undo the edits one at a time, to see how many "
            "induction heads the copying needs.",
            broken.showing(best, last, place),
        ),
    ]
    return Guide(before.showing(other), steps)


GUIDES = {  # by its name in an address: a title, and what writes it for a model
    "mask": ("The causal mask", causal_mask),
    "previous": ("Find the previous-token head", previous_token),
    "copying": ("Break copying", copying),
}
