"""One table for each family of published models. family.py says what the entries mean."""

from dataclasses import replace

from minirc import nn
from minirc.models.huggingface.family import ACTIVATIONS, Family

GPT2 = Family(
    model_type="gpt2",
    architecture="GPT2LMHeadModel",
    model=nn.GPT,
    keys={
        "vocabulary": ("vocab_size", 50257),
        "dim": ("n_embd", 768),
        "heads": ("n_head", 12),
        "num_layers": ("n_layer", 12),
        "context": ("n_positions", 1024),
        "feed_forward": ("n_inner", None),
        "activation": ("activation_function", "gelu_new"),
        "tied": ("tie_word_embeddings", True),
        "eps": ("layer_norm_epsilon", 1e-5),
    },
    settings={"scale_attn_weights": True, "scale_attn_by_inverse_layer_idx": False},
    dropouts={"resid_pdrop": True, "embd_pdrop": False, "attn_pdrop": False},
    ids=(50256, 50256),
    body="transformer.",
    names={
        "tokens.": "wte.",
        "positions.table.": "wpe.",
        "blocks.": "h.",
        "norms.0.": "ln_1.",
        **dict.fromkeys(["attention.query.", "attention.key.", "attention.value."], "attn.c_attn."),
        "attention.output.": "attn.c_proj.",
        "norms.1.": "ln_2.",
        "feed_forward.expand.": "mlp.c_fc.",
        "feed_forward.contract.": "mlp.c_proj.",
        "norm.": "ln_f.",
        "output.": "lm_head.",
    },
    untransposed=("tokens.", "positions.", "blocks."),
    trials={
        "relu": (-0.25766, 2.05196),
        "gelu": (-0.30252, 1.87239),
        "gelu_tanh": (-0.30089, 1.87131),
    },
)

LLAMA = Family(
    model_type="llama",
    architecture="LlamaForCausalLM",
    model=nn.GPT,
    keys={
        "vocabulary": ("vocab_size", 32000),
        "dim": ("hidden_size", 4096),
        "heads": ("num_attention_heads", 32),
        "kv_heads": ("num_key_value_heads", None),
        "num_layers": ("num_hidden_layers", 32),
        "context": ("max_position_embeddings", 2048),
        "feed_forward": ("intermediate_size", 11008),
        "activation": ("hidden_act", "silu"),
        "rotary_base": ("rope_theta", 10_000.0),
        "bias": ("attention_bias", False),
        "tied": ("tie_word_embeddings", False),
        "eps": ("rms_norm_eps", 1e-6),
    },
    fixed={"positions": "rotary", "norm": "rms"},
    settings={"mlp_bias": False},
    dropouts={"attention_dropout": False},
    activations={"silu": "swiglu", "swish": "swiglu"},
    ids=(1, 2),
    body="model.",
    names={
        "tokens.": "embed_tokens.",
        "blocks.": "layers.",
        "norms.0.": "input_layernorm.",
        "attention.query.": "self_attn.q_proj.",
        "attention.key.": "self_attn.k_proj.",
        "attention.value.": "self_attn.v_proj.",
        "attention.output.": "self_attn.o_proj.",
        "norms.1.": "post_attention_layernorm.",
        "feed_forward.gate.": "mlp.gate_proj.",
        "feed_forward.expand.": "mlp.up_proj.",
        "feed_forward.contract.": "mlp.down_proj.",
        "output.": "lm_head.",
    },
    trials={"swiglu": (-0.43979, 14.19291)},
)
# Llama's relatives have its keys, but not its defaults.
_KEYS = {ours: (key, ...) for ours, (key, _) in LLAMA.keys.items() if ours != "bias"}

MISTRAL = replace(  # a Llama with a sliding window
    LLAMA,
    model_type="mistral",
    architecture="MistralForCausalLM",
    keys={**_KEYS, "window": ("sliding_window", 4096)},
    fixed={**LLAMA.fixed, "bias": False},
    settings={},
    trials={"swiglu": (-8.33367, -4.68886)},
)
ARCEE = replace(  # a Llama whose MLP has no gate
    LLAMA,
    model_type="arcee",
    architecture="ArceeForCausalLM",
    keys={**_KEYS, "bias": ("attention_bias", False)},
    settings={"mlp_bias": True},
    activations=ACTIVATIONS,
    ids=(128000, 128001),
    trials={
        "relu": (31.03223, -13.35016),
        "gelu": (31.05718, -12.91641),
        "gelu_tanh": (31.05445, -12.91644),
    },
)
STARCODER2 = replace(  # GPT-2's norm and MLP in a Llama: what `minirc lm train` makes by default
    LLAMA,
    model_type="starcoder2",
    architecture="Starcoder2ForCausalLM",
    keys={
        **_KEYS,
        "window": ("sliding_window", None),
        "tied": ("tie_word_embeddings", True),
        "eps": ("norm_epsilon", 1e-5),
    },
    fixed={"positions": "rotary"},
    settings={"use_bias": True},
    dropouts={"residual_dropout": True, "embedding_dropout": False, "attention_dropout": False},
    activations=ACTIVATIONS,
    ids=GPT2.ids,
    names={**LLAMA.names, **{k: v for k, v in GPT2.names.items() if "feed_forward" in k}},
    trials={
        "relu": (-13.31982, -14.15423),
        "gelu": (-13.48372, -14.03421),
        "gelu_tanh": (-13.48362, -14.03533),
    },
)

_ENCODER_NAMES = {
    "words.": "embeddings.word_embeddings.",
    "positions.table.": "embeddings.position_embeddings.",
    "segments.": "embeddings.token_type_embeddings.",
    "norm.": "embeddings.LayerNorm.",
    "output.": "qa_outputs.",
}
BERT = Family(
    model_type="bert",
    architecture="BertForQuestionAnswering",
    model=nn.BERT,
    keys={
        "vocabulary": ("vocab_size", 30522),
        "dim": ("hidden_size", 768),
        "heads": ("num_attention_heads", 12),
        "num_layers": ("num_hidden_layers", 12),
        "context": ("max_position_embeddings", 512),
        "feed_forward": ("intermediate_size", 3072),
        "activation": ("hidden_act", "gelu"),
        "eps": ("layer_norm_eps", 1e-12),
    },
    fixed={"head": "answer", "separator": "[SEP]"},  # the tokenizer has its id
    settings={"type_vocab_size": 2, "is_decoder": False},
    dropouts={"hidden_dropout_prob": True, "attention_probs_dropout_prob": False},
    body="bert.",
    names={
        "encoder.layers.": "encoder.layer.",
        "attention.query.": "attention.self.query.",
        "attention.key.": "attention.self.key.",
        "attention.value.": "attention.self.value.",
        "attention.output.": "attention.output.dense.",
        "residuals.0.norm.": "attention.output.LayerNorm.",
        "feed_forward.expand.": "intermediate.dense.",
        "feed_forward.contract.": "output.dense.",
        "residuals.1.norm.": "output.LayerNorm.",
        "predictions.transform.": "cls.predictions.transform.dense.",
        "predictions.norm.": "cls.predictions.transform.LayerNorm.",
        "predictions.": "cls.predictions.",
        **_ENCODER_NAMES,
    },
    trials={
        "relu": (22.00142, -23.61643),
        "gelu": (21.21907, -22.71697),
        "gelu_tanh": (21.21959, -22.71558),
    },
)

DISTILBERT = Family(
    model_type="distilbert",
    architecture="DistilBertForQuestionAnswering",
    model=nn.BERT,
    keys={
        "vocabulary": ("vocab_size", 30522),
        "dim": ("dim", 768),
        "heads": ("n_heads", 12),
        "num_layers": ("n_layers", 6),
        "context": ("max_position_embeddings", 512),
        "feed_forward": ("hidden_dim", 3072),
        "activation": ("activation", "gelu"),
    },
    fixed={"head": "answer"},
    settings={"is_decoder": False},
    dropouts={"dropout": True, "attention_dropout": False, "qa_dropout": False},
    body="distilbert.",
    names={
        "encoder.layers.": "transformer.layer.",
        "attention.query.": "attention.q_lin.",
        "attention.key.": "attention.k_lin.",
        "attention.value.": "attention.v_lin.",
        "attention.output.": "attention.out_lin.",
        "residuals.0.norm.": "sa_layer_norm.",
        "feed_forward.expand.": "ffn.lin1.",
        "feed_forward.contract.": "ffn.lin2.",
        "residuals.1.norm.": "output_layer_norm.",
        "predictions.transform.": "vocab_transform.",
        "predictions.norm.": "vocab_layer_norm.",
        "predictions.": "vocab_projector.",
        **_ENCODER_NAMES,
    },
    trials={
        "relu": (20.4105, -23.53158),
        "gelu": (18.52453, -22.15059),
        "gelu_tanh": (18.52476, -22.1495),
    },
)

FAMILIES = [GPT2, STARCODER2, ARCEE, LLAMA, MISTRAL, BERT, DISTILBERT]  # export takes the first
