"""The published DistilBERT, downloaded, beside the transformers library."""

import numpy as np
import pytest

import minirc
from minirc import nn
from minirc.reader import Reader, load_bert
from minirc.reader.pretrained.bert_reader import ENCODER

pytestmark = pytest.mark.hub

NAME = "distilbert/distilbert-base-cased-distilled-squad"
PASSAGE = "The ferry to Tórshavn leaves Hirtshals on Saturdays. It carries 1,482 passengers."
QUESTION = "How many passengers does the ferry carry?"


@pytest.fixture(scope="module")
def reader():
    pytest.importorskip("huggingface_hub")
    return Reader.load(NAME)


def test_it_answers_with_a_slice_of_the_passage(reader):
    assert reader.answer(PASSAGE, QUESTION).text == "1,482"


def test_it_finds_an_answer_beyond_its_first_window(reader):
    filler = "The harbour was quiet, and the gulls slept on the old stone pier. " * 40
    answer = reader.answer(filler + PASSAGE, QUESTION)
    assert (answer.text, answer.start) == ("1,482", len(filler) + PASSAGE.index("1,482"))


def test_logits_heads_and_gradients_match_the_transformers_library(reader):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    oracle = transformers.AutoModelForQuestionAnswering.from_pretrained(
        NAME, attn_implementation="eager"
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    inputs = tokenizer([QUESTION, "When?"], [PASSAGE * 8, PASSAGE], padding=True)
    ids, mask = np.array(inputs["input_ids"]), np.array(inputs["attention_mask"]) != 0
    [window] = reader.windows(reader.pieces(PASSAGE * 8), reader.pieces(QUESTION))
    assert window.input == ids[0].tolist()

    expected = oracle(torch.tensor(ids), torch.tensor(mask), output_attentions=True)
    expected.attentions[0].retain_grad()
    expected.start_logits[1, 5].backward()
    expected_logits = torch.stack([expected.start_logits, expected.end_logits], dim=1).detach()

    with nn.record_attention(reader.model) as maps:
        logits = reader.model(ids, mask)
    logits[1, 0, 5].backward()
    with minirc.plain(), minirc.no_grad():
        plain_logits = reader.model(ids, mask)

    for actual in (logits, plain_logits):
        np.testing.assert_allclose(actual.numpy(), expected_logits, rtol=0, atol=1e-3)
    for actual, wanted in zip(maps.values(), expected.attentions, strict=True):
        np.testing.assert_allclose(actual.numpy(), wanted.detach(), rtol=0, atol=1e-4)
    first_map = maps["encoder.layers.0.attention.weights"]
    np.testing.assert_allclose(first_map.grad, expected.attentions[0].grad, rtol=0, atol=1e-3)


def test_a_published_bert_without_an_answer_head_matches_too():
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    model, tokenizer = load_bert(ENCODER)
    pair = tokenizer.encode(QUESTION, PASSAGE)
    oracle = transformers.AutoModel.from_pretrained(ENCODER)
    expected = oracle(torch.tensor([pair.ids]), token_type_ids=torch.tensor([pair.type_ids]))
    np.testing.assert_allclose(model([pair.ids]).data, expected[0].detach(), rtol=0, atol=1e-3)
