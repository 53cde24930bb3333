import numpy as np
import pytest

import minirc
from minirc import Tensor, nn
from minirc.nn.bert import MaskedTokenHead
from tests.support.checking import checks

IDS = np.array([[1, 4, 2, 5, 3, 2], [1, 3, 2, 4, 2, 0]])


def adapted(model):
    nn.add_lora(model, rank=2)
    for name, parameter in model.named_parameters():
        if name.endswith(".up"):
            parameter.data += np.random.default_rng(0).normal(0, 0.1, parameter.shape)
    return model


@checks(nn.BERT, MaskedTokenHead)
def test_gradients_of_bert():
    minirc.gradcheck(nn.BERT(6, 4, 2, 1, context=6, feed_forward=3, separator=2), IDS, IDS > 0)


@checks(nn.LoRA)
def test_gradients_of_lora():
    minirc.gradcheck(adapted(nn.GPT(6, 4, 2, 1, context=6, feed_forward=3)), IDS[:1, :3])


@pytest.mark.parametrize(
    ("head", "shape"), [("masked", (6, 7)), ("answer", (2, 6)), (None, (6, 4))]
)
def test_each_head_has_its_shape_and_ignores_the_padding(head, shape):
    model = nn.BERT(7, 4, 2, 1, head=head, separator=2)
    padded, alone = model(IDS, IDS > 0).data[1], model(IDS[1:, :5]).data[0]
    assert padded.shape == shape
    np.testing.assert_allclose(padded[:, :5] if head == "answer" else padded[:5], alone, atol=1e-5)


def test_the_masked_loss_hides_eight_in_ten_of_the_chosen_and_nothing_special(monkeypatch):
    model, seen = nn.BERT(1000, 2, 1, 1, context=20), []
    ids = np.tile([1, *[5] * 16, 2, 0, 0], (500, 1))
    encode = model.encode
    monkeypatch.setattr(model, "encode", lambda ids, mask: seen.append(ids) or encode(ids, mask))
    loss = model.masked_loss(ids, ids > 0, mask_id=3, special=[1, 2], share=0.25)
    assert loss.item() == pytest.approx(np.log(1000), abs=1.5)
    [hidden] = seen
    assert (hidden[ids != 5] == ids[ids != 5]).all()
    assert (ids[:, 1] == 5).all()
    assert (hidden == 3).sum() / 2000 == pytest.approx(0.8, abs=0.03)
    assert ((hidden != 3) & (hidden != ids)).sum() / 2000 == pytest.approx(0.1, abs=0.03)
    with pytest.raises(ValueError, match='head="masked"'):
        nn.BERT(7, 4, 2, 1, head=None).masked_loss(IDS, mask_id=6)


def test_lora_starts_as_the_model_was_and_trains_only_its_adapters(device):
    model = nn.GPT(6, 4, 2, 2).to(device)
    before = model(IDS).numpy()
    nn.add_lora(model, rank=2)
    np.testing.assert_array_equal(model(IDS).numpy(), before)
    nn.cross_entropy(model(IDS), IDS).backward()
    trained = [name for name, p in model.named_parameters() if p.grad is not None]
    assert len(trained) == 2 * 4 * 2
    assert {name.split(".")[-1] for name in trained} == {"down", "up"}
    with pytest.raises(ValueError, match="call merge_lora first"):
        nn.add_lora(model, rank=2)


@pytest.mark.parametrize("kind", [nn.GPT, nn.BERT])
def test_a_merged_model_computes_the_same_with_its_old_names(kind):
    model = kind(6, 4, 2, 1)
    names, plain = sorted(model.state_dict()), model(IDS).data
    expected = adapted(model)(IDS).data
    nn.merge_lora(model)
    assert abs(expected - plain).max() > 1e-3
    np.testing.assert_allclose(model(IDS).data, expected, atol=1e-5)
    assert sorted(model.state_dict()) == names
    assert all(parameter.requires_grad for parameter in model.parameters())


@pytest.mark.parametrize("shape", [(3, 2), (4, 3, 2)])
def test_a_frozen_weight_gets_no_gradient_computed(shape):
    x = Tensor(np.full(shape, 1e308), requires_grad=True)
    with np.errstate(over="raise"):  # the weight's gradient, a sum over the rows of x, would
        (x @ Tensor(np.zeros((2, 2)))).sum().backward()
        with pytest.raises(FloatingPointError):
            (x @ Tensor(np.zeros((2, 2)), requires_grad=True)).sum().backward()


def test_a_changed_lora_is_merged_only_if_merged_was_changed_to_match(monkeypatch):
    model, x = nn.Sequential(nn.LoRA(nn.Linear(3, 2), 4)), minirc.randn(5, 3)
    model[0].up.data += 1

    def forward(self, x):
        return x @ (self.weight + self.alpha / self.rank**0.5 * self.down @ self.up) + self.bias

    def merged(self):
        layer = nn.Linear(3, 2)
        layer.weight.data, layer.bias = (forward(self, np.eye(3)) - self.bias).data, self.bias
        return layer

    monkeypatch.setattr(nn.LoRA, "forward", forward)
    attention = nn.MultiheadAttention(2, 1)
    attention.query, expected = model[0], model(x).data
    with pytest.raises(minirc.InputError, match=r"LoRA\.forward.*same change in LoRA\.merged"):
        nn.merge_lora(attention)
    assert attention.query is model[0]
    monkeypatch.setattr(nn.LoRA, "merged", merged)
    nn.merge_lora(attention)
    np.testing.assert_allclose(attention.query(x).data, expected, atol=1e-4)


def test_merge_lora_finds_every_adapter_and_keeps_a_shared_one_shared():
    shared, last = (nn.LoRA(nn.Linear(3, 3), 2) for _ in range(2))
    model, x = nn.Sequential(shared, shared, nn.Sequential(last)), minirc.randn(2, 3)
    model.more = {"pair": (nn.LoRA(nn.Linear(3, 3), 1), "other")}
    shared.up.data += 0.1
    expected = model(x).data
    nn.merge_lora(model)
    assert not any(isinstance(layer, nn.LoRA) for _, layer in model.named_modules())
    assert model[0] is model[1]
    np.testing.assert_allclose(model(x).data, expected, atol=1e-5)


def test_no_adapter_and_no_forward_is_dropped_by_another_lora():
    first, x = nn.LoRA(nn.Linear(3, 3), 2), minirc.randn(2, 3)
    first.up.data += 0.1
    for wrong in (lambda: nn.LoRA(first, 2), lambda: nn.merge_lora(first)):
        with pytest.raises(ValueError, match=r"layer\.merged\(\)"):
            wrong()
    np.testing.assert_allclose(nn.LoRA(first.merged(), 2)(x).data, first(x).data, atol=1e-5)
    attention = nn.MultiheadAttention(3, 1)
    attention.value = type("Doubled", (nn.Linear,), {"forward": lambda self, x: 2 * x})(3, 3)
    with pytest.raises(TypeError, match="not a Doubled"):
        nn.add_lora(attention, 2)
    assert all(parameter.requires_grad for parameter in attention.parameters())
