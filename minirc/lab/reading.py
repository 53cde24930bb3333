"""A reader in the lab: a passage and a question."""

from minirc.autograd import Tensor
from minirc.errors import InputError
from minirc.lab.experiment import Experiment, Outcome, Run, as_table
from minirc.nn.probes.gradients import inspecting
from minirc.reader import Reader
from minirc.reader.base import NEXT_BEST
from minirc.reader.spans import Reading, rank_spans
from minirc.squad.limits import check_passage, check_question

MOST_PASSAGE, MOST_QUESTION = 400, 60  # tokens
PROGRAM = """from minirc.reader import Reader
{plugins}
reader = Reader.load({source})
model = reader.model
{texts}


def show():
    why = reader.explain(passage, question)
    print("answer:", why.answer.text)
    for first, last in {outcomes}:  # tokens
        text = passage[why.tokens.starts[first] : why.tokens.ends[last]]
        print(f"  {{why.p_start[first] * why.p_end[last]:.6f}}  {{text}}")"""


class ReadingExperiment(Experiment):
    """The passage has to fit one window, so that a place in a map means one word."""

    noun, program = "Answer", PROGRAM

    def __init__(self, reader: Reader, passage: str, question: str) -> None:
        check_passage(passage)
        check_question(question)
        self.reader, self.model = reader, reader.model
        self.passage, self.question = passage, question
        self.texts = {"passage": passage, "question": question}
        [prepared] = reader._prepare([(passage, question)])
        self.tokens, self.window = prepared.tokens, prepared.windows[0]
        if len(reader._words(self.window, self.tokens, question).question) > MOST_QUESTION:
            raise InputError(f"the question has over {MOST_QUESTION} tokens; shorten it")
        if len(self.tokens) > (most := min(self.window.part.stop, MOST_PASSAGE)):
            raise InputError(
                f"the passage has {len(self.tokens):,} tokens, and the lab takes {most} with this "
                "model; shorten it"
            )

    def logits(self) -> Tensor:
        return self.reader._forward([self.window.input])[0, :, self.window.inside]

    def _look(self, gradient: bool) -> Run:
        reader = self.reader
        with inspecting(self.model) as maps:
            table = as_table(self.logits())
        reading = Reading(self.passage, self.tokens, table, reader.max_answer)
        p_start, p_end = reading.probabilities
        spans = rank_spans(p_start, p_end, reader.max_answer, NEXT_BEST + 1)
        if gradient:
            why = reader.explain(self.passage, self.question)
        else:  # the same in a quarter of the time
            why = reader._explanation(self.question, reading, spans[0], self.window, maps)
        return Run(why.as_view(), table, [*spans])

    def name(self, outcome: Outcome) -> str:
        return self.passage[self.tokens.starts[outcome[0]] : self.tokens.ends[outcome[1]]]
