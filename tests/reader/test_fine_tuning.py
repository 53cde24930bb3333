"""`minirc train --model`, from a tiny BERT without an answer head."""

import json

import numpy as np
import pytest

from minirc import InputError, nn
from minirc.cli import main
from minirc.models.huggingface import Published, exporting
from minirc.models.trained import TrainedModel
from minirc.reader import Reader, TrainSettings, load_bert, train
from minirc.reader.pretrained.bert_reader import PretrainedReader
from minirc.reader.pretrained.fine_tuning import RECIPE, FineTuner, PieceCorpus
from minirc.squad import read_questions
from minirc.training import learning_curve
from tests.support.readers import write_toy_file
from tests.support.tokenizers import bert_tokenizer


@pytest.fixture
def questions(tmp_path, monkeypatch):
    monkeypatch.setattr(learning_curve, "save_curve", lambda *arguments: None)
    write_toy_file(tmp_path / "toy.json", passages=6)
    return tmp_path / "toy.json"


@pytest.fixture
def tokenizer(questions):
    return bert_tokenizer(f"{q.context} {q.question}" for q in read_questions(questions))


@pytest.fixture
def encoder(tmp_path, tokenizer):
    model = nn.BERT(tokenizer.get_vocab_size(), 16, 2, 2, context=48, separator=3, head=None)
    exporting.write(tmp_path / "encoder", Published(model, tokenizer))
    return tmp_path / "encoder"


@pytest.mark.parametrize("length", [None, 1, 9])
@pytest.mark.parametrize("context", [20, 200])
def test_a_batch_points_at_its_answers_however_it_is_cropped(questions, tokenizer, context, length):
    model = nn.BERT(tokenizer.get_vocab_size(), 2, 1, 1, context=context, head="answer")
    reader, asked = PretrainedReader(model, tokenizer), read_questions(questions)
    ids, mask, spans = PieceCorpus(reader, asked).batch(np.arange(len(asked)), length)
    assert ids.shape[1] <= context
    for row, real, (first, last), question in zip(ids, mask, spans, asked, strict=True):
        assert row[first : last + 1].tolist() == reader.pieces(question.answers[0].text).ids
        if length is None and context == 200:
            [passage] = reader._prepare([(question.context, question.question)])
            assert row[real].tolist() == passage.windows[0].input


def test_a_run_predicts_explains_compares_and_exports(questions, encoder, tmp_path, capsys):
    run, flags = (
        tmp_path / "run",
        [f"--train={questions}", "--steps=150", "--lr=0.003", "--warmup=0"],
    )
    assert main(["train", f"--model={encoder}", f"--out={run}", "--batch-size=8", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["f1"] > 0
    losses = [json.loads(row)["loss"] for row in (run / "metrics.jsonl").read_bytes().splitlines()]
    assert losses[-1] < losses[0] - 0.5
    reader, [question, *_] = TrainedModel.load(str(run)), read_questions(questions)
    explained = reader.explain(question.context, question.question)
    assert list(explained.layers) == [f"encoder.layers.{n}.attention.weights" for n in (0, 1)]
    np.testing.assert_array_equal(
        reader.model.words.weight.data, load_bert(encoder)[0].words.weight.data
    )

    assert main(["predict", str(questions), f"--model={run}", f"--out={tmp_path / 'a.json'}"]) == 0
    assert (
        main(
            [
                "compare",
                f"--dev={questions}",
                f"--out={tmp_path / 'a.png'}",
                str(run),
                str(tmp_path / "a.json"),
            ]
        )
        == 0
    )
    assert main(["export", f"--model={run}", f"--out={tmp_path / 'exported'}"]) == 0
    again = Reader.load(tmp_path / "exported").explain(question.context, question.question)
    np.testing.assert_allclose(again.p_start, explained.p_start, atol=1e-6)
    assert main(["export", f"--model={run}", f"--out={run}"]) == 1
    assert "not an empty folder" in capsys.readouterr().err


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_run_resumes_without_its_encoder(
    questions, encoder, tmp_path, monkeypatch, caplog, workers
):
    options = {"model": encoder, "train": questions, "steps": 6, "batch_size": 8}
    if workers > 1:  # the head's bias has a gradient of 0 but for rounding, which a boost magnifies
        options["lr_boost"] = 1
    train(tmp_path / "whole", workers=1, **options)
    step = FineTuner.step
    with monkeypatch.context() as patched:
        patched.setattr(FineTuner, "step", lambda t, share: step(t, share / (t.steps != 4)))
        with pytest.raises(ZeroDivisionError):
            train(tmp_path / "cut", eval_every=3, workers=workers, **options)
    (encoder / "model.safetensors").unlink()
    with pytest.raises(InputError, match=r"has --model .*encoder, not other/model"):
        train(tmp_path / "cut", resume=True, model="other/model")
    train(tmp_path / "cut", resume=True)
    whole, cut = (Reader.load(tmp_path / run / "latest.safetensors") for run in ("whole", "cut"))
    for name, array in whole.model.state_dict().items():
        np.testing.assert_allclose(cut.model.state_dict()[name], array, atol=2e-4 * (workers - 1))
    assert "one process" not in caplog.text


def test_the_lowest_layers_stay_and_the_head_and_the_vectors_take_larger_steps(
    questions, tokenizer
):
    model = nn.BERT(tokenizer.get_vocab_size(), 16, 2, 3, context=48, separator=3, head="answer")
    settings = TrainSettings(**RECIPE | {"warmup": 0, "weight_decay": 0.0})
    before = model.state_dict()
    FineTuner(PretrainedReader(model, tokenizer), read_questions(questions), settings).step()
    moved = {name: abs(x - before[name]).max() for name, x in model.state_dict().items()}
    trained = ("encoder.layers.1.", "encoder.layers.2.", "output.")
    assert not [name for name in moved if moved[name] and not name.startswith(trained)]
    # Adam's first step is as large as its rate.
    boosted = settings.lr * settings.lr_boost
    assert moved["encoder.layers.1.attention.value.weight"] == pytest.approx(settings.lr, rel=0.01)
    assert moved["encoder.layers.1.attention.value.bias"] == pytest.approx(boosted, rel=0.01)
    assert moved["output.weight"] == pytest.approx(boosted, rel=0.01)


def test_what_cannot_be_done_says_what_can(questions, encoder, tmp_path):
    with pytest.raises(InputError, match=r"no answer head.*minirc train --model"):
        Reader.load(encoder)
    with pytest.raises(InputError, match="leave out --preset, --hidden"):
        train(tmp_path / "run", model=encoder, train=questions, preset="fast", hidden=8)
    with pytest.raises(InputError, match="only a pretrained --model takes --freeze"):
        train(tmp_path / "run", train=questions, freeze=0.5)
    with pytest.raises(InputError, match="leave out --lr-boost"):
        train(tmp_path / "run", model=encoder, train=questions, muon_lr=0.01, lr_boost=2)
    Reader.load().save(packaged := tmp_path / "packaged.safetensors")
    with pytest.raises(InputError, match="was trained from a preset"):
        train(tmp_path / "run", model=packaged, train=questions)
    with pytest.raises(InputError, match="transformers has no class for the readers that"):
        Reader.load().export(tmp_path / "exported")


@pytest.mark.slow
def test_the_stand_in_for_a_gpu_gives_the_same_losses(questions, encoder, tmp_path, stand_in):
    losses = []
    for device in ("cpu", "cuda"):
        train(
            tmp_path / device, model=encoder, train=questions, steps=2, batch_size=2, device=device
        )
        losses.append(json.loads((tmp_path / device / "metrics.jsonl").read_bytes())["loss"])
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)
