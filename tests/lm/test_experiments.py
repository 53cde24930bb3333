import numpy as np
import pytest

from minirc import InputError, nn
from minirc.lm import (
    LanguageModel,
    copying_accuracy,
    grow_induction_head,
    head_scores,
    logit_lens,
    patch_heads,
    patch_stream,
    patched_from,
)
from minirc.viz.head_scores import score_grids

SOURCE, TARGET = "abcd", "aecd"


@pytest.fixture
def lm():
    return LanguageModel(nn.GPT(6, 12, 3, 2, context=11, tied=False).astype(np.float64), "\nabcde")


def lead(lm, prompt):
    logits = lm.model(np.array([lm.encode(prompt)])).data[0, -1]
    return logits[2] - logits[5]  # of b over e


def test_planted_heads_get_full_scores(lm):
    def planted(weights):
        new = np.zeros(weights.shape)
        new[:, 0], new[:, 2] = np.eye(11, k=-1), np.eye(11, k=-4)  # a copy has 5 tokens
        return new

    with nn.edit_attention(lm.model, {"blocks.1.attention.weights": planted}):
        scores = head_scores(lm)
    assert scores["induction"][1].tolist() == [0, 0, 1]
    assert scores["previous_token"][1].tolist() == [1, 0, 0]
    figure = score_grids(scores, "$a$")
    np.testing.assert_array_equal(figure.axes[0].images[0].get_array(), scores["induction"])


def test_the_lens_ends_at_the_models_own_prediction(lm):
    first, last = logit_lens(lm, SOURCE, top=3, position=1)
    assert dict(last) == pytest.approx(dict(lm.next_tokens("ab", 3)))
    del lm.model.blocks[1]
    assert dict(first) == pytest.approx(dict(lm.next_tokens("ab", 3)))


def test_a_sweep_is_one_patch_after_another(lm, device):
    heads, streams = np.zeros((2, 3)), np.zeros((2, 4))
    for layer, head in np.ndindex(2, 3):
        with patched_from(lm, SOURCE, heads=[f"{layer}.{head}"]):
            heads[layer, head] = lead(lm, TARGET)
    for layer, position in np.ndindex(2, 4):
        with patched_from(lm, SOURCE, streams=[layer], positions=[position]):
            streams[layer, position] = lead(lm, TARGET)
    before, after = lead(lm, TARGET), lead(lm, SOURCE)
    np.testing.assert_allclose(streams[0], [before, after, before, before])
    lm.model.to(device)
    for sweep, expected in ((patch_heads, heads), (patch_stream, streams)):
        np.testing.assert_allclose(
            sweep(lm, SOURCE, TARGET, "b", "e"), expected - before, atol=1e-12
        )


def test_patching_in_a_silent_head_knocks_that_head_out(lm):
    with nn.edit_attention(lm.model, nn.knock_out(lm.model, ["1.2"])):
        expected, moved = lead(lm, TARGET), patched_from(lm, SOURCE, heads=["1.2"])
        with moved:
            assert lead(lm, TARGET) == pytest.approx(expected)
    with patched_from(lm, SOURCE, heads=[f"{i}.{j}" for i, j in np.ndindex(2, 3)]):
        assert lead(lm, TARGET) == pytest.approx(lead(lm, SOURCE))  # their last tokens are alike


def test_mistakes_in_patching_name_their_cause(lm):
    with pytest.raises(InputError, match="source has 4 tokens and the target 1"):
        patch_heads(lm, SOURCE, "a", "b", "e")
    with pytest.raises(InputError, match="must be one token"):
        patch_stream(lm, SOURCE, TARGET, "bb", "e")
    for what, message in [
        ({"heads": ["0.3"]}, "no head 3"),
        ({"heads": [1.10]}, "by the string"),
        ({"streams": [2]}, "no layer 2"),
        ({"streams": [0], "positions": [4]}, "no position 4"),
        ({"positions": [1]}, "nothing to patch"),
    ]:
        with pytest.raises(InputError, match=message), patched_from(lm, SOURCE, **what):
            pass


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_two_layers_grow_an_induction_head_on_which_copying_depends(seed):
    lm = grow_induction_head(seed=seed)
    scores = head_scores(lm)
    assert scores["induction"][1, 0] > 0.9 > 0.1 > scores["induction"][0, 0]
    assert scores["previous_token"][0, 0] > 0.6
    assert copying_accuracy(lm) > 0.95
    for head, most in (("0.0", 0.4), ("1.0", 0.1)):
        with nn.edit_attention(lm.model, nn.knock_out(lm.model, [head])):
            assert copying_accuracy(lm) < most
