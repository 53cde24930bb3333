"""A language model in the lab: a prompt."""

import numpy as np

from minirc.autograd import Tensor
from minirc.errors import InputError
from minirc.lab.experiment import Experiment, Outcome, Run, as_table
from minirc.lm import LanguageModel
from minirc.lm.explain import LISTED, MOST_TOKENS, view_of
from minirc.pages.markup import visible

PROGRAM = """from minirc.lm import LanguageModel
{plugins}
lm = LanguageModel.load({source})
model = lm.model
{texts}


def show():
    p = np.exp(minirc.log_softmax(model(np.array([lm.encode(prompt)]), last=True)[0]).numpy())
    print("next token:", repr(lm.label(p.argmax())))
    for (token,) in {outcomes}:
        print(f"  {{p[token]:.6f}}  {{lm.label(token)!r}}")"""


class PromptExperiment(Experiment):
    noun, program = "Next token", PROGRAM

    def __init__(self, lm: LanguageModel, prompt: str) -> None:
        if not prompt.strip():
            raise InputError("the prompt is blank; give the model some text to continue")
        self.lm, self.model, self.ids = lm, lm.model, lm.prompt_ids(prompt)
        self.texts = {"prompt": prompt}
        if len(self.ids) > MOST_TOKENS:
            raise InputError(
                f"the prompt has {len(self.ids):,} {lm.tokenizer.unit}, and the lab takes "
                f"{MOST_TOKENS}; shorten it"
            )

    def logits(self) -> Tensor:
        return self.model(np.array([self.ids]), last=True)

    def _look(self, gradient: bool) -> Run:
        view, logits = view_of(self.lm, self.ids, [], (self.texts["prompt"], ""), gradient)
        likeliest = np.argsort(-logits.numpy(), kind="stable")[:LISTED].tolist()
        return Run(view, as_table(logits[None]), [(token,) for token in likeliest])

    def name(self, outcome: Outcome) -> str:
        return visible(self.lm.label(*outcome))
