"""What each fused twin saves: the share of a command's training steps that it takes away."""

import argparse
import logging
import re
import statistics
from dataclasses import asdict
from functools import partial
from unittest import mock

from benchmarks.__main__ import Data
from benchmarks.measuring import timed
from minirc import fast, nn
from minirc.autograd.support.memory import reuse_freed_memory
from minirc.lm import LanguageModel
from minirc.lm.corpus import alphabet_of
from minirc.lm.launch import TextTask
from minirc.lm.settings import Architecture, TextSettings
from minirc.nn.gpt import GPTBlock
from minirc.nn.module import stand_ins
from minirc.reader import TrainSettings
from minirc.reader.config import RECIPES
from minirc.reader.pretrained.bert_reader import ENCODER
from minirc.reader.pretrained.fine_tuning import RECIPE, FineTuner, new_reader
from minirc.reader.trainer import ReaderTrainer
from minirc.training.trainer import Trainer

STEPS = 4  # in a round
COMMANDS: dict[type[nn.Module], str] = {
    nn.GRU: "train --preset bidaf",
    nn.AdditiveScores: "train --preset self-attention",
    nn.Conv1d: "train --preset transformer",
    nn.CharCNN: "train --preset bidaf",
    nn.Dropout: "train --preset bidaf",
    GPTBlock: "lm train",
    nn.TransformerEncoderLayer: "train --model",
    nn.FeedForward: "lm train --attention alibi",
    nn.LayerNorm: "lm train --attention alibi",
    nn.RMSNorm: "lm train --attention alibi --norm rms",
}


def trainer_of(command: str, data: Data) -> Trainer:
    if command.startswith("lm train"):
        text = "".join(question.context for question in data.questions[::50])
        alphabet = alphabet_of(corpus := [text.encode()])
        flags = dict(re.findall(r"--(\w+) (\w+)", command))
        options = asdict(Architecture(positions="none" if flags else "rotary", **flags))
        lm = LanguageModel(nn.GPT(len(alphabet), **options), alphabet)
        return TextTask().trainer(lm, corpus, TextSettings())
    if command == "train --model":
        return FineTuner(new_reader(ENCODER), data.questions[::20], TrainSettings(**RECIPE))
    preset = command.split()[-1]
    settings = TrainSettings(**RECIPES.get(preset, {}))
    return ReaderTrainer(data.reader(preset), data.examples, settings)


def steps(trainer: Trainer) -> None:
    """Every round has the run's first batches."""
    trainer.steps = 0
    for _ in range(STEPS):
        trainer.step()


@fast()
def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.twins", description=__doc__)
    parser.add_argument("questions", metavar="FILE", help="SQuAD's dev set")
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=5, metavar="N")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    reuse_freed_memory()
    data = Data(args.questions, None)

    print("| Twin | Command | Time saved |\n| --- | --- | ---: |")
    for kind, command in COMMANDS.items():
        work, saved = partial(steps, trainer_of(command, data)), []
        for _ in range(1 + args.rounds):  # the first round warms up
            with mock.patch.dict(stand_ins, {kind.forward: kind.forward}):
                without = timed(work)
            saved.append(1 - timed(work) / without)
        print(
            f"| `{kind.__name__}` | `{command}` | {statistics.median(saved[1:]):.0%} |", flush=True
        )


if __name__ == "__main__":
    main()
