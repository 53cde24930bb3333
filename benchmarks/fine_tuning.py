"""Time a step of fine-tuning beside transformers, and time learning a byte-pair encoding."""

import argparse
import copy
import logging
import tempfile
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

import minirc
from benchmarks.measuring import compare, machine, timed
from benchmarks.workloads import Work, Workload
from minirc import InputError, nn
from minirc.files.hub import PublishedFiles
from minirc.lm import BPE, LanguageModel
from minirc.lm import fine_tuning as language
from minirc.lm.settings import TextSettings
from minirc.lm.trainer import TextTrainer
from minirc.reader import TrainSettings, load_bert
from minirc.reader.pretrained.bert_reader import ENCODER, PretrainedReader
from minirc.reader.pretrained.fine_tuning import RECIPE, FineTuner, with_answer_head
from minirc.squad import Question, read_questions
from minirc.training.sharing import sharing

DISTILGPT2, RANK = "distilbert/distilgpt2", 8
CASES = ["reader", "reader-whole", "lora", "bpe"]


@dataclass
class ReaderSteps(Workload):
    """Steps of `minirc train --model`, with its workers, on the same batches."""

    questions: list[Question]
    share_done: float = 0.0  # of the run, at whose end the passages are whole
    repeats = 3

    def setup(self, library: str, device: str) -> Work:
        minirc.seed(0)
        model, tokenizer = load_bert(ENCODER)
        reader = PretrainedReader(with_answer_head(model), tokenizer)
        trainer = FineTuner(reader, self.questions, TrainSettings(**RECIPE))
        step = partial(_ours, trainer, self.repeats, self.share_done)
        if library == "minirc":
            sharing(trainer, device)
        else:
            step = self._in_transformers(trainer)
        return step(), lambda: [step() for _ in range(self.repeats)]

    def _in_transformers(self, trainer: FineTuner) -> Any:
        import torch
        from transformers import AutoModelForQuestionAnswering

        with tempfile.TemporaryDirectory() as folder:
            trainer.reader.export(folder)
            model = copy.deepcopy(AutoModelForQuestionAnswering.from_pretrained(folder))
        model.bert.embeddings.requires_grad_(False)
        for ours, theirs in zip(
            trainer.reader.model.encoder.layers, model.bert.encoder.layer, strict=True
        ):
            theirs.requires_grad_(ours.parameters()[0].requires_grad)
        batches = []
        for trainer.steps in range(self.repeats):
            group = trainer.next_batch(self.share_done)
            ids, mask, spans = trainer.corpus.batch(group.questions, group.length)
            is_separator = ids == trainer.corpus.sep
            segments = np.sign(is_separator.cumsum(axis=1) - is_separator)
            batches.append([torch.from_numpy(x) for x in (ids, mask, segments, spans)])
        turns = cycle(batches)

        def loss() -> Any:
            ids, mask, segments, spans = next(turns)
            out = model(ids, attention_mask=mask, token_type_ids=segments)
            logits = torch.stack([out.start_logits, out.end_logits], dim=2)  # (B, N, 2)
            logits = logits.masked_fill(~mask[:, :, None], -torch.inf)
            return torch.nn.functional.cross_entropy(logits, spans)

        return _adamw_step(model, loss, trainer.settings)


class LoRASteps(Workload):
    """Steps of `minirc lm train --model distilbert/distilgpt2 --lora 8`."""

    repeats = 3

    def setup(self, library: str, device: str) -> Work:
        settings = TextSettings(**language.recipe(RANK), length=language.LENGTH)
        text = np.random.default_rng(0).integers(50_000, size=10_000)
        if library == "torch":
            step = self._in_transformers(text, settings)
        else:
            lm, _ = language.prepared(DISTILGPT2, RANK, settings, device)
            sharing(trainer := TextTrainer(lm, text, text, settings), device)
            step = partial(_ours, trainer, 1)
        return step(), lambda: [step() for _ in range(self.repeats)]

    def _in_transformers(self, text: Any, settings: TextSettings) -> Any:
        import torch
        from transformers import AutoModelForCausalLM

        class Adapted(torch.nn.Module):
            """GPT-2 has the query, key and value in one layer, so one adapter serves all three."""

            def __init__(self, layer: Any) -> None:
                super().__init__()
                self.layer, (inputs, outputs) = layer, layer.weight.shape
                self.down = torch.nn.Parameter(torch.randn(inputs, RANK) / inputs**0.5)
                self.up = torch.nn.Parameter(torch.zeros(RANK, outputs))

            def forward(self, x: Any) -> Any:
                return self.layer(x) + (x @ self.down * 2) @ self.up

        folder = PublishedFiles(DISTILGPT2).find("model.safetensors").parent
        model = AutoModelForCausalLM.from_pretrained(folder).requires_grad_(False)
        for block in model.transformer.h:
            block.attn.c_attn, block.attn.c_proj = map(
                Adapted, (block.attn.c_attn, block.attn.c_proj)
            )
        stand_in = LanguageModel(nn.GPT(1, 1, 1, 1), "a")  # for the batch alone
        ids = torch.from_numpy(TextTrainer(stand_in, text, text, settings).next_batch(0.0))

        def loss() -> Any:
            logits = model(ids[:, :-1], use_cache=False).logits
            return torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten())

        return _adamw_step(model, loss, settings)


def _ours(trainer: Any, batches: int, share_done: float = 0.0) -> float:
    trainer.steps %= batches
    return trainer.step(share_done)[0]


def _adamw_step(model: Any, loss_of: Any, settings: TrainSettings | TextSettings) -> Any:
    """The model stays in evaluation mode, as ours has no dropout either."""
    import torch

    trained = [p for p in model.parameters() if p.requires_grad]
    rate = settings.lr / (settings.warmup + 1)
    optimizer = torch.optim.AdamW(trained, rate, weight_decay=settings.weight_decay, fused=True)

    def step() -> float:
        optimizer.zero_grad()
        (loss := loss_of()).backward()
        torch.nn.utils.clip_grad_norm_(trained, settings.clip)
        optimizer.step()
        return loss.item()

    return step


def bpe(questions: list[Question]) -> None:
    text = "\n".join(dict.fromkeys(question.context for question in questions))
    text = text.encode()[: 10**7].decode(errors="ignore")
    seconds = timed(lambda: BPE.train(text, 4096))
    print(f"\n4,096 tokens from {len(text.encode()) / 1e6:.1f} MB of passages: {seconds:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fine_tuning", description=__doc__)
    parser.add_argument("questions", metavar="FILE", help="SQuAD's training set")
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=3, metavar="N")
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    questions = read_questions(args.questions)
    print(machine(), end="\n\n")
    print(
        "| Step | minirc, ms | Peer, ms | Speed | minirc, MB | Peer, MB |\n| --- "
        + "| ---: " * 5
        + "|"
    )
    cropped, whole = ReaderSteps(questions[::40]), ReaderSteps(questions[::40], 0.99)
    for name, steps in {"reader": cropped, "reader-whole": whole, "lora": LoRASteps()}.items():
        if name in args.only:
            ours, theirs = compare(steps, "cpu", args.rounds)
            times = f"{1e3 * ours.seconds:,.0f} | {1e3 * theirs.seconds:,.0f}"
            memory = f"{ours.peak:,.0f} | {theirs.peak:,.0f}" if name == "lora" else "|"
            print(f"| `{name}` | {times} | {theirs.seconds / ours.seconds:.2f}x | {memory} |")
    if "bpe" in args.only:
        bpe(questions)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        raise SystemExit(f"benchmarks: {error}") from None
