"""Each variant of attention against transformers' layer, on the same weights."""

import numpy as np
import pytest

from minirc import Tensor
from minirc.nn import slots, variants

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.peer

B, N, DIM, BASE = 2, 70, 24, 100.0  # more tokens than two chunks
ROPE = {"rope_type": "default", "rope_theta": BASE}


def models(name):
    return pytest.importorskip(f"transformers.models.{name}.modeling_{name}")


def additive_mask(window=N):
    distance = torch.arange(N)[:, None] - torch.arange(N)
    return torch.where((distance >= 0) & (distance < window), 0.0, -1e30)[None, None]


def assert_same(ours, theirs, translate, call):
    """`translate` makes their parameters from ours. Gradients flow back through it."""
    rng = np.random.default_rng(0)
    for parameter in ours.parameters():
        parameter.data = parameter.data + rng.normal(0, 0.2, parameter.shape).astype(np.float32)
    x = Tensor(rng.normal(size=(B, N, DIM)).astype(np.float32), requires_grad=True)
    leaves = dict(ours.named_parameters()) | {"x": x}
    copies = {name: torch.tensor(leaf.data, requires_grad=True) for name, leaf in leaves.items()}
    parameters = translate(copies)
    assert parameters.keys() == dict(theirs.named_parameters()).keys()
    args, keywords = call(copies["x"])
    result = torch.func.functional_call(theirs, parameters, args, keywords)
    expected, weights = result if isinstance(result, tuple) else (result, None)

    upstream = rng.normal(size=x.shape).astype(np.float32)
    expected.backward(torch.tensor(upstream))
    (output := slots.run(ours, x)).backward(upstream)
    pairs = [(output.data, expected), (ours(x)[0].data, expected)]
    pairs += [(leaf.grad, copies[name].grad) for name, leaf in leaves.items()]
    pairs += [] if weights is None else [(ours(x)[1].data, weights)]
    for found, wanted in pairs:
        wanted = wanted.detach().numpy()
        np.testing.assert_allclose(found, wanted, atol=1e-4 * max(abs(wanted).max(), 1))


def by_head(heads, *matrices):
    """Ours side by side within each head, and transposed, as one matrix of theirs."""
    return torch.cat([m.reshape(len(m), heads, -1) for m in matrices], dim=2).flatten(1).T


@pytest.mark.parametrize("heads", [4, 6])
def test_alibi_is_blooms(heads):
    bloom, names = models("bloom"), ("query", "key", "value")
    theirs = bloom.BloomAttention(transformers.BloomConfig(hidden_size=DIM, n_head=heads), 0)
    bias = bloom.build_alibi_tensor(torch.ones(B, N), heads, torch.float32)
    assert_same(
        variants.ALiBiAttention(DIM, heads),
        theirs,
        lambda p: {
            "query_key_value.weight": by_head(heads, *(p[f"{n}.weight"] for n in names)),
            "query_key_value.bias": by_head(heads, *(p[f"{n}.bias"][None] for n in names))[:, 0],
            "dense.weight": p["output.weight"].T,
            "dense.bias": p["output.bias"],
        },
        lambda x: ((x, 0 * x, bias, additive_mask()), {}),
    )


@pytest.mark.parametrize("window", [None, 5])
def test_sinks_are_gpt_osss(window):
    sizes = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": DIM // 4}
    config = transformers.GptOssConfig(hidden_size=DIM, rope_parameters=ROPE, **sizes)
    config._attn_implementation, oss = "eager", models("gpt_oss")
    angles = oss.GptOssRotaryEmbedding(config)(torch.zeros(1), torch.arange(N)[None])
    assert_same(
        variants.SinkAttention(DIM, 4, kv_heads=2, window=window, rotary_base=BASE),
        oss.GptOssAttention(config, 0),
        lambda p: (
            {"sinks": p["sinks"]}
            | {
                f"{name[0]}_proj.{kind}": p[f"{name}.{kind}"].t()
                for name in ("query", "key", "value", "output")
                for kind in ("weight", "bias")
            }
        ),
        lambda x: ((x, angles, additive_mask(window or N)), {}),
    )


def test_latent_attention_is_deepseeks():
    config = transformers.DeepseekV3Config(
        hidden_size=DIM,
        num_attention_heads=3,
        num_key_value_heads=3,
        q_lora_rank=None,
        kv_lora_rank=6,
        qk_nope_head_dim=8,
        qk_rope_head_dim=4,
        v_head_dim=8,
        rope_interleave=False,
        rope_parameters=ROPE,
    )
    config._attn_implementation, deepseek = "eager", models("deepseek_v3")
    angles = deepseek.DeepseekV3RotaryEmbedding(config)(torch.zeros(1), torch.arange(N)[None])
    assert_same(
        variants.LatentAttention(DIM, 3, rotary_base=BASE),
        deepseek.DeepseekV3Attention(config, 0),
        lambda p: {
            "q_proj.weight": by_head(3, p["query.weight"], p["rotary_query.weight"]),
            "kv_a_proj_with_mqa.weight": by_head(1, p["latent.weight"], p["rotary_key.weight"]),
            "kv_a_layernorm.weight": p["norm.weight"],
            "kv_b_proj.weight": by_head(3, p["key.weight"], p["value.weight"]),
            "o_proj.weight": p["output.weight"].T,
        },
        lambda x: ((x, angles, additive_mask()), {}),
    )


def test_the_delta_layer_is_qwen3_nexts_with_its_recurrence(monkeypatch):
    qwen = models("qwen3_next")
    monkeypatch.setattr(qwen, "torch_chunk_gated_delta_rule", qwen.torch_recurrent_gated_delta_rule)
    sizes = {f"linear_num_{kind}_heads": 3 for kind in ("key", "value")}
    sizes |= {f"linear_{kind}_head_dim": 8 for kind in ("key", "value")}
    assert_same(
        variants.DeltaAttention(DIM, 3),
        qwen.Qwen3NextGatedDeltaNet(transformers.Qwen3NextConfig(hidden_size=DIM, **sizes), 0),
        lambda p: {
            "in_proj_qkvz.weight": by_head(3, *p["inputs.weight"].chunk(3, 1), p["gate.weight"]),
            "in_proj_ba.weight": by_head(3, p["write.weight"], p["forget.weight"]),
            "conv1d.weight": p["convolution.weight"].permute(2, 1, 0),
            "dt_bias": p["forget.bias"],
            "A_log": p["log_rate"],
            "norm.weight": p["norm.weight"],
            "out_proj.weight": p["output.weight"].T,
        },
        lambda x: ((x,), {}),
    )
