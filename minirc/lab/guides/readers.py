"""The guided experiments for a reader."""

from minirc.lab.examples import TOWER
from minirc.lab.experiment import Scene
from minirc.lab.guides import Guide, Step, require
from minirc.lab.reading import ReadingExperiment
from minirc.reader import Reader

WHO, WHEN = "Who built the tower?", "When was the tower built?"
CROSS_ATTENTION = (
    "Each of its words attends to the question's words, and gets a weighted average of their "
    "vectors. This is cross-attention."
)
SELF_ATTENTION = (
    "The model reads it and the question as one sequence, in which each word attends to all the "
    "words, also to the question's. This is self-attention."
)


def question(reader: Reader) -> Guide:
    who, when = (Scene(ReadingExperiment(reader, TOWER, asked)) for asked in (WHO, WHEN))
    require(who.best != when.best, "it gives the same answer to who and to when")
    view = when.after.view
    row, column = view.marked.start, [word[:1] for word in view.words].index(WHEN[0])
    linking = [each for each in view.maps if each.links(row, column)]
    weights = {each.id: each.attention.weights[each.cell(row, column)] for each in linking}
    require(weights, "none of its maps leads from the passage to the question")
    name, words = max(weights, key=weights.__getitem__), [view.words[row], view.words[column]]
    link = {"kind": "cut", "map": None, "row": row, "column": column, "words": words}
    cut = Scene(when.experiment, [link])
    how = SELF_ATTENTION if when.map(name).rows == when.map(name).columns else CROSS_ATTENTION
    steps = [
        Step(
            f"The model answers {who.quoted(who.best)}. What will it answer if we ask when?",
            f"Change the question to “{WHEN}”",
            f"The answer is {when.verdict()}. In {when.title(name)}, “{words[0]}” gives "
            f"{weights[name]:.2f} of its weight to “{words[1]}”.",
            f"The passage is the same. {how} It makes each word's vector depend on what is asked.",
            when.showing(name, row, column),
        ),
        Step(
            f"If “{words[0]}” could not attend to “{words[1]}”, would the answer be lost?",
            f"Choose the link “{words[0]}” → “{words[1]}”, and press Cut in all.",
            cut.change(when.best),
            "A cut removes only the direct path. Other words may attend to "
            f"“{words[1]}” too, and pass on what they get. So a weight tells what a word attends "
            "to, and only an edit tells how much the answer depends on that.",
            cut.showing(name, row, column),
        ),
    ]
    return Guide(who.showing(name), steps)


def importance(reader: Reader) -> Guide:
    plain = Scene(ReadingExperiment(reader, TOWER, WHO))
    estimates = {
        each.id: -float(each.attention.weight_times_gradient.sum())
        for each in plain.view(gradient=True).maps
    }
    name = min(estimates, key=estimates.__getitem__)
    title, answer = plain.title(name), plain.best
    without, uniform = plain.edited("knock_out", name), plain.edited("make_uniform", name)
    real = without.after.log_p(answer) - plain.after.log_p(answer)
    steps = [
        Step(
            f"By weight × gradient, {title} supports the answer most. Knocking it out should "
            f"change the answer's log-probability by {estimates[name]:+.3f}. Will it?",
            f"Choose {title}, and press Knock out.",
            f"{without.change(answer)} The log-probability changes by {real:+.3f}.",
            "A gradient is a slope, so it is exact only for a small change. Setting every weight "
            "to 0 is a large one. Removing a part like this, to measure its effect, is called "
            "ablation. The button above the grid does it for every map.",
            without.showing(name),
        ),
        Step(
            "Does it matter which words this map attends to, or would any average of them do?",
            "Undo the edit, and press Make uniform.",
            uniform.change(answer),
            "A uniform map still passes on the average of all its words, but selects none. So this "
            "change measures the effect of selecting. Knocking it out also removes the average.",
            uniform.showing(name),
        ),
    ]
    return Guide(plain.showing(name), steps)


GUIDES = {  # by its name in an address: a title, and what writes it for a model
    "question": ("How the question picks the answer", question),
    "importance": ("Can you trust a gradient?", importance),
}
