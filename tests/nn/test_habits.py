"""What a PyTorch user writes: it works, or it is refused with advice that works."""

import numpy as np
import pytest

import minirc
from minirc import ShapeError, nn
from tests.support.checking import first

TO_THE_LONGEST = np.array([[1, 2, 3, 4, 5], [3, 1, 0, 0, 0], [2, 2, 4, 0, 0]])
PADDED = {
    "to the longest": TO_THE_LONGEST,
    "to a fixed length": np.pad(TO_THE_LONGEST, [(0, 0), (0, 2)]),
    "on the left": TO_THE_LONGEST[:, ::-1],
    "not at all": TO_THE_LONGEST + 1,
}
WORDS = nn.Sequential(nn.Embedding(7, 4), nn.SinusoidalPositions(4))
CALLS = {
    "attention": lambda ids, mask: nn.MultiheadAttention(4, 2)(WORDS(ids), mask=mask),
    "encoder": lambda ids, mask: nn.TransformerEncoder(4, 2, 2)(WORDS(ids), mask),
    "decoder": lambda ids, mask: nn.TransformerDecoder(4, 2, 1)(*[WORDS(ids)] * 2, None, mask),
    "transformer": lambda ids, mask: nn.Transformer(7, 7, 4, 2, 1)(ids, ids, mask),
    "GRU": lambda ids, mask: nn.GRU(4, 2)(WORDS(ids), mask),
    "LSTM": lambda ids, mask: nn.LSTM(4, 2)(WORDS(ids), mask),
    "R-Net": lambda ids, mask: nn.GatedAttention(4, 2)(*[WORDS(ids)] * 2, mask),
    "BiDAF": lambda ids, mask: nn.BiDAF(4)(*[WORDS(ids)] * 2, None, mask),
    "BERT": lambda ids, mask: nn.BERT(7, 4, 2, 1)(ids, mask),
    "its loss": lambda ids, mask: nn.BERT(7, 4, 2, 1).masked_loss(ids, mask, mask_id=6),
}


@pytest.mark.parametrize("padding", PADDED)
@pytest.mark.parametrize("name", CALLS)
def test_a_mask_that_is_true_at_the_padding_is_refused(name, padding):
    ids, call = PADDED[padding], CALLS[name]
    with minirc.fast(), pytest.raises(ValueError, match=r"True at the padding.*~\w*mask"):
        call(ids, ids == 0)
    for mask in (~(ids == 0), (ids == 0)[:, None]):
        assert np.isfinite(first(call(ids, mask)).data).all()


@pytest.mark.parametrize(
    "ids",
    [
        [[0, 0, 3, 1], [0, 2, 4, 1]],
        [[0, 0, 3, 1], [0, 2, 3, 1]],  # one is the end of the other
        [[1, 2, 0, 0], [0, 0, 0, 0]],
        [[0, 0, 0, 0], [1, 2, 3, 4]],
        [[0, 0, 0, 0]],
    ],
)
def test_padding_on_the_left_and_empty_sequences_are_no_mistake(ids):
    weights = CALLS["attention"](ids, np.array(ids) != 0)[1].data
    np.testing.assert_array_equal(weights[:, 0, 0] > 0, np.array(ids) != 0)


@pytest.mark.parametrize("window", [None, 2])
def test_pytorchs_causal_mask_is_refused_and_its_opposite_works(window):
    layer, x, hides = (
        nn.TransformerDecoder(4, 2, 1),
        minirc.randn(2, 5, 4),
        ~nn.causal_mask(5, 5, window),
    )
    with pytest.raises(ValueError, match="Pass ~attn_mask"):
        layer(x, attn_mask=hides)
    for mask in (~hides, hides[None], ~np.eye(5, dtype=bool)):
        layer(x, attn_mask=mask)


@pytest.mark.parametrize(
    ("layer", "offered"),
    [
        (nn.MultiheadAttention(4, 2), ["attn_mask", "causal"]),
        (nn.TransformerEncoder(4, 2, 1), ["attn_mask", "causal"]),
        (nn.TransformerDecoder(4, 2, 1), ["attn_mask"]),
        (nn.GRU(4, 2), []),
    ],
)
def test_an_error_offers_only_arguments_that_the_layer_has(layer, offered):
    x, ways = minirc.randn(2, 3, 4), {"attn_mask": nn.causal_mask(3, 3), "causal": True}
    with pytest.raises(ShapeError) as error:
        layer(x, mask=ways["attn_mask"])
    assert [name for name in ways if f"{name}=" in str(error.value)] == offered
    for name in offered:
        layer(x, **{name: ways[name]})


def test_the_advice_on_recurrent_layers_works():
    gru, x, h0 = nn.GRU(4, 2), minirc.randn(2, 3, 4), minirc.randn(1, 2, 2)
    with pytest.raises(TypeError, match="as h0="):
        gru(x, h0)
    last = gru(x[:, :2], h0=h0)[:, -1]
    np.testing.assert_allclose(gru(x[:, 2:], h0=last).data, gru(x, h0=h0).data[:, 2:], atol=1e-6)


@pytest.mark.parametrize("shape", [(2, 3, 5), (3, 3, 3), (2, 3, 3), (4, 4)])
@pytest.mark.parametrize("spelling", [np.s_[...], np.s_[..., None]])
def test_a_mask_of_tokens_is_sent_to_ignore_index(shape, spelling):
    logits, targets = minirc.randn(*shape), np.zeros(shape[:-1], np.uint8)
    keep = np.broadcast_to(np.arange(shape[-2]) < 2, targets.shape)
    with pytest.raises(ValueError, match=r"np\.where\(keep, np\.int64\(targets\), -100\)"):
        nn.cross_entropy(logits, targets, mask=keep[spelling])
    skipping = np.where(keep, np.int64(targets), -100)
    with pytest.raises(IndexError, match="ignore_index=-100"):
        nn.cross_entropy(logits, skipping)
    loss = nn.cross_entropy(logits, skipping, ignore_index=-100)
    assert loss.item() == pytest.approx(nn.cross_entropy(logits[keep], targets[keep]).item())


def test_a_mask_of_classes_with_the_shape_of_the_targets_can_be_spelt_out():
    logits, targets, allowed = minirc.zeros(3, 3), [0, 1, 0], np.array([True, True, False])
    with pytest.raises(ShapeError, match=r"mask\[None\]"):
        nn.cross_entropy(logits, targets, allowed)
    assert nn.cross_entropy(logits, targets, allowed[None]).item() == pytest.approx(np.log(2))


def test_each_reduction(device):
    logits, targets = minirc.randn(2, 3, 5, device=device), np.array([[1, -1, 4], [-1, 0, 2]])
    picked = np.take_along_axis(minirc.log_softmax(logits).numpy(), targets[..., None], -1)
    each, squares = np.where(targets < 0, 0, -picked[..., 0]), (logits.numpy() - 1) ** 2
    for reduction, loss, error in [
        ("none", each, squares),
        ("sum", each.sum(), squares.sum()),
        ("mean", each.sum() / 4, squares.mean()),
    ]:
        found = nn.cross_entropy(logits, targets, ignore_index=-1, reduction=reduction)
        np.testing.assert_allclose(found.numpy(), loss, rtol=1e-5)
        found = nn.mse_loss(logits, np.ones((2, 3, 5)), reduction=reduction)
        np.testing.assert_allclose(found.numpy(), error, rtol=1e-5)
    options = {"ignore_index": -1, "label_smoothing": 0.1, "reduction": "none"}
    minirc.gradcheck(nn.cross_entropy, logits, targets, **options)
    assert nn.cross_entropy(logits[0, 0], 1, reduction="none").shape == ()
    with pytest.raises(ValueError, match="reduction must be"):
        nn.mse_loss(logits, logits, reduction="batchmean")


def test_the_padding_vector_starts_at_zero_and_gets_no_gradient(device):
    for layer, start in [
        (nn.Embedding(3, 2, padding_idx=-1), 0),
        (nn.Embedding.from_pretrained(np.ones((3, 2)), freeze=False, padding_idx=2), 1),
    ]:
        vectors = layer.to(device)([[2, 1, 1]])
        vectors.sum().backward()
        assert vectors.numpy()[0, 0].tolist() == [start] * 2
        assert layer.to("cpu").weight.grad[:, 0].tolist() == [0, 2, 0]
    with pytest.raises(ValueError, match=r"0\.\.2"):
        nn.Embedding(3, 2, 3)


@pytest.mark.peer
def test_the_advice_on_pytorchs_state_works():
    torch = pytest.importorskip("torch")
    theirs, ours, x = torch.nn.Conv1d(3, 3, 3), nn.Conv1d(3, 3, 3), minirc.randn(1, 5, 3)
    with pytest.raises(ValueError, match=r"\.numpy\(\)\.T"):
        ours.load_state_dict(theirs.state_dict())
    ours.load_state_dict({name: y.numpy().T for name, y in theirs.state_dict().items()})
    expected = theirs(torch.tensor(x.data).mT).mT.detach()
    np.testing.assert_allclose(ours(x).data, expected, atol=1e-5)
