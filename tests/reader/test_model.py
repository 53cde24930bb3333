import itertools

import numpy as np
import pytest

import minirc
from minirc.nn.parts import is_ours
from minirc.reader import PRESETS, ReaderConfig, TrainSettings
from minirc.reader.parts import PARTS
from minirc.reader.trainer import ReaderTrainer
from minirc.reader.word_reader import WordReader
from minirc.squad import evaluate, read_questions
from minirc.squad.examples import training_examples
from tests.support.checking import (
    assert_all_close,
    assert_twins_agree,
    values_and_gradients,
    with_twins,
)
from tests.support.readers import EXAMPLES, tiny_reader

every_preset = pytest.mark.parametrize("preset", PRESETS)


@every_preset
@pytest.mark.parametrize("form", [with_twins, minirc.plain], ids=["fused", "plain"])
@pytest.mark.slow
def test_a_training_step_moves_every_parameter(preset, form, device):
    reader = tiny_reader(preset)
    before = reader.model.to(device).state_dict()
    with form():
        ReaderTrainer(reader, EXAMPLES, TrainSettings()).step()
    for name, parameter in reader.model.named_parameters():
        assert parameter.grad.dtype == parameter.dtype == np.float32, name
        assert parameter.device == device, name
        assert (parameter.numpy() != before[name]).any(), name


@every_preset
@pytest.mark.slow
def test_fused_and_plain_agree_with_the_cpu_with_dropout_on(preset, device):
    reader = tiny_reader(preset, word_match=True)
    model, batch = reader.model.astype(np.float64), reader.batcher(EXAMPLES)
    assert_twins_agree(model, lambda: model.loss(batch), device=device)


@every_preset
@pytest.mark.parametrize("word_match", [False, True])
def test_an_example_has_the_same_logits_and_gradients_alone_and_in_a_batch(preset, word_match):
    reader = tiny_reader(preset, word_match=word_match)
    model = reader.model.astype(np.float64).eval()
    model.words.weight.data[0] = 50  # garbage in the padding

    def results(examples, row):
        batch, length = reader.batcher(examples), len(examples[row].passage)
        return values_and_gradients(model, lambda: model(batch)[row, :, :length])

    for row, example in enumerate(EXAMPLES):
        assert_all_close(results(EXAMPLES, row), results([example], 0))


@pytest.mark.slow
@minirc.fast()
def test_every_hybrid_trains():
    choices = {slot: [n for n, make in PARTS[slot].items() if is_ours(make)] for slot in PARTS}
    choices["attention"] += [f"{name}+self" for name in choices["attention"]]
    choices["embedding"] = ["words", "words+chars"]
    for hybrid in itertools.product(*choices.values()):
        reader = tiny_reader(dropout=0, **dict(zip(choices, hybrid, strict=True)))
        trainer = ReaderTrainer(reader, EXAMPLES, TrainSettings(lr=0.001))
        (first, _), (second, _) = trainer.step(), trainer.step()  # both on all four questions
        assert 0 < second < first - 1e-4, hybrid
        assert all(p.grad is not None for p in reader.model.parameters()), hybrid


@every_preset
def test_the_host_waits_for_the_device_only_for_the_loss_and_the_gradients_length(preset, stand_in):
    reader = tiny_reader(preset)
    reader.model.to("cuda")
    stand_in.counts.clear()
    ReaderTrainer(reader, EXAMPLES[::3], TrainSettings()).step()
    assert stand_in.counts["waits"] == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hidden": 0}, "--hidden must be a whole number from 1 to 2,048, not 0"),
        ({"hidden": 2.5}, "--hidden must be a whole number"),
        ({"dropout": float("nan")}, "--dropout must be a number"),
        ({"attention": "co"}, "--attention must be one of bidaf, basic"),
        ({"encoding": "transformer", "heads": 3}, "--heads 3 must divide"),
    ],
)
def test_a_bad_configuration_names_its_flag(changes, message):
    with pytest.raises(minirc.InputError, match=message):
        ReaderConfig(**changes)


@pytest.mark.slow
@every_preset
@minirc.fast()
def test_32_real_questions_can_be_overfitted(preset, real_data):
    questions = read_questions(real_data / "dev-v1.1.json.gz")
    short = [q for q in questions if len(q.context) < 450 and len(q.answers[0].text) < 60]
    questions = short[::7][:32]
    examples = training_examples(questions)
    assert len(examples) == 32
    reader = WordReader.untrained(ReaderConfig.preset(preset, hidden=32, dropout=0.0), examples)
    trainer = ReaderTrainer(reader, examples, TrainSettings(lr=0.005))
    while trainer.step()[0] > 0.03 and trainer.steps < 300:
        pass

    predictions = reader.predict(questions)
    assert evaluate(questions, predictions)["exact_match"] == 100
    assert predictions == {q.id: reader.answer(q.context, q.question).text for q in questions}
