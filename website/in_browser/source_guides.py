"""The guided experiments in which a student edits the source. minirc/lab/guides/ has the others."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minirc.autograd import Array, plain
from minirc.lab.bench import Model, new_experiment
from minirc.lab.examples import examples_for
from minirc.lab.experiment import Goal, Scene
from minirc.lab.guides import Guide, Step, require
from minirc.pages.view import thumbnail
from minirc.reader import Reader
from website.in_browser.edited_source import EditedScene, files_of, rebuilt


class Change(EditedScene):
    """The model's first example, with `new` in place of `old` in its first file."""

    def __init__(self, model: Model, old: str, new: str) -> None:
        self.file, text = next(iter(files_of(model).items()))
        require(text.count(old) == 1, f"{self.file} does not have “{old}” once")
        self.line = text[: text.index(old)].count("\n") + 1
        self.instruction = f"in line {self.line}, change `{old}` to `{new}`, and press Run."
        texts, edited = examples_for(model)[0][1].values(), text.replace(old, new)
        self.original = Scene(new_experiment(model, *texts))
        with plain():
            experiment = new_experiment(rebuilt(model, (self.file, edited)), *texts)
            super().__init__(experiment, [], self.original.experiment, {self.file: edited})

    def start(self, name: str) -> Goal:
        goal = self.original.showing(name)
        return goal | {"state": goal["state"] | {"file": self.file}}

    def goal(self, name: str) -> Goal:
        """Any edit that gives the same small pictures and the same result reaches it."""
        pictures = [thumbnail(each.attention.weights)[1] for each in self.after.view.maps]
        source = {"file": self.file, "line": self.line, "text": self.texts[self.file]}
        found = {"pictures": pictures, "probability": self.after.p(self.best)}
        return self.start(name) | found | {"source": source}

    def both(self, measure: Callable[[Array], Any], name: str) -> tuple[float, float]:
        """Of this map, before the change and after it."""
        return float(measure(self.original.weights(name))), float(measure(self.weights(name)))


def similarity(reader: Model) -> Guide:
    name, other = "attention.context_to_question", "attention.question_to_context"
    unmatched = Change(reader, "question * w_both", "question * 0")
    unbiased = Change(reader, "context @ w_context", "0 * context @ w_context")
    forgetful = Change(reader, "parts = [context,", "parts = [0 * context,")
    was, now = unmatched.both(lambda weights: np.ptp(weights, axis=0).max(), name)
    alpha, beta = (
        abs(unbiased.weights(m) - unbiased.original.weights(m)).max() for m in (name, other)
    )
    require(max(now, alpha) < 5e-4 < min(was, beta), "its similarity is not BiDAF's")
    answer = unmatched.original.best
    steps = [
        Step(
            "The similarity is a sum of three terms. Only the last one multiplies a passage word "
            "with a question word. What will this map look like without it?",
            f"In the source, {unmatched.instruction}",
            f"All rows are now the same: two weights of a column differ by at most {now:.3f}, "
            f"where it was {was:.3f}. {unmatched.change(answer)}",
            "No term is left that compares two words. So every passage word gets the same "
            "average of the question, which still tells it roughly what is asked.",
            unmatched.goal(name),
        ),
        Step(
            "The first term depends on the passage word alone. Will this map change without it?",
            f"Press Restore the file. Then, {unbiased.instruction}",
            f"Its largest change is {alpha:.3f}. In {unbiased.title(other)}, it is {beta:.3f}.",
            "The term adds the same number to every score of a row, and a softmax ignores that. "
            "The other map's softmax compares the rows, so there the term counts.",
            unbiased.goal(name),
        ),
        Step(
            "The output holds each passage word's own vector, beside what attention has found for "
            "it. Does the answer need that?",
            f"Press Restore the file. Then, {forgetful.instruction}",
            f"The maps stay as they were. {forgetful.change(answer)}",
            "Attention adds to what a word knows, and does not replace it. A transformer's "
            "residual connection does the same. A map alone cannot show how much that matters.",
            forgetful.goal(name),
        ),
    ]
    return Guide(unmatched.start(name), steps)


def scale_and_mask(lm: Model) -> Guide:
    name = "blocks.0.attention.weights.0"
    unscaled = Change(lm, "queries / math.sqrt(queries.shape[-1])", "queries")
    unmasked = Change(lm, "softmax(scores, mask=mask)", "softmax(scores)")
    soft, sharp = unscaled.both(lambda weights: weights.max(axis=1).mean(), name)
    _, ahead = unmasked.both(lambda weights: np.triu(weights, 1).sum(axis=1).mean(), name)
    require(sharp > soft and ahead > 0, "its attention is not scaled and masked")
    token = unscaled.original.best
    steps = [
        Step(
            "The scores are divided by √D, where D counts a query's features. Without that, will "
            "the weights be more even, or less?",
            f"In the source, {unscaled.instruction}",
            f"On average, a row's largest weight goes from {soft:.2f} to {sharp:.2f}. "
            + unscaled.change(token),
            "Every score is now √D times as large, and the softmax of larger scores is sharper. "
            "Its gradient is then near 0, so a model without √D is harder to train.",
            unscaled.goal(name),
        ),
        Step(
            "The mask hides later tokens. The last token has none after it. So does the next "
            "token's probability stay the same without the mask?",
            f"Press Restore the file. Then, {unmasked.instruction}",
            f"On average, {ahead:.0%} of a row's weight is now on later tokens. "
            + unmasked.change(token),
            "The last token attends to the earlier ones, and from the second layer on, their "
            "vectors have changed. In training, each token could simply read the next one.",
            unmasked.goal(name),
        ),
    ]
    return Guide(unscaled.start(name), steps)


def guide_for(model: Model) -> tuple[str, Callable[[Any], Guide]]:
    if isinstance(model, Reader):
        return "Edit the source: BiDAF's similarity", similarity
    return "Edit the source: √D and the mask", scale_and_mask
