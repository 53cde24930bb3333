"""What benchmarks/language.py times in turn with PyTorch."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

import minirc
from benchmarks.workloads import Work, Workload
from minirc import nn
from minirc.lm import LanguageModel
from minirc.lm.settings import Architecture, TextSettings
from minirc.lm.trainer import TextTrainer
from minirc.training.workers import Workers

VOCABULARY, BATCH, LENGTH = 65, 12, 64


@dataclass
class GPTSteps(Workload):
    """Steps of `minirc lm train` on a small GPT-2: forward, backward, clipping and AdamW."""

    workers: int = 1
    design: Architecture = field(default_factory=lambda: Architecture(context=LENGTH))
    batch: int = BATCH
    repeats = 20

    def setup(self, library: str, device: str) -> Work:
        minirc.seed(0)
        options = asdict(replace(self.design, positions="learned"))
        lm = LanguageModel(nn.GPT(VOCABULARY, **options), "".join(map(chr, range(VOCABULARY))))
        text = np.random.default_rng(0).integers(VOCABULARY, size=10_000)
        settings = TextSettings(batch_size=self.batch, lr=0.001, muon_lr=0, weight_decay=0.1)
        trainer = TextTrainer(lm, text, text, settings)
        step: Any = trainer.step
        if library == "torch":
            from benchmarks.torch_gpt import training_step

            step = training_step(trainer, device)
        elif device != "cpu":
            lm.model.to(device)
        elif self.workers > 1:
            trainer.workers = Workers(trainer.loss, lm.model.parameters(), self.workers)
        return step()[0], lambda: [step() for _ in range(self.repeats)]


GPTS = {  # named for their widths
    "gpt-128": GPTSteps(design=Architecture(), batch=16),
    "gpt-384": GPTSteps(design=Architecture(dim=384, heads=6, num_layers=6, context=256), batch=64),
    "gpt-768": GPTSteps(
        design=Architecture(dim=768, heads=12, num_layers=12, context=512), batch=8
    ),
}
