"""One small call of every primitive and every layer: the table that `minirc gradcheck` runs.

Sizes differ from axis to axis, so that a mix-up cannot go unseen, and masks have padding.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import minirc
from minirc import Tensor, fused, nn
from minirc.autograd import Array, arithmetic, elementwise, probabilities, reductions, shaping
from minirc.autograd.further import gaussian, numeric, rules
from minirc.autograd.support.random import Draws
from minirc.checker import GradcheckReport, gradcheck
from minirc.checker.subject import bookmark_randomness
from minirc.nn import variants
from minirc.nn.bert import BERTOptions, MaskedTokenHead
from minirc.nn.flash_attention import attend_in_blocks
from minirc.reader.config import PRESETS, ReaderConfig
from minirc.reader.layers.transformer import TransformerLayer
from minirc.reader.model import ReaderModel
from minirc.squad.batches import Batcher
from minirc.squad.examples import Example
from minirc.squad.vocabulary import Vocabulary

MASK = np.array([[True, True, True, True], [True, True, False, False]])  # (2, 4)
SHORT_MASK = MASK[::-1, :3]  # (2, 3)
IDS = np.array([[1, 3, 3, 2], [2, 1, 0, 0]])  # with repeats, and padded like MASK


@dataclass(frozen=True)
class Check:
    name: str
    fn: Callable[..., Any]
    inputs: tuple[Any, ...]
    options: dict[str, Any]

    def run(self) -> GradcheckReport:
        return gradcheck(self.fn, *self.inputs, **self.options)

    def with_tensors(self, device: str = "cpu", dtype: Any = np.float64) -> "Check":
        """The same call, with each array of floats as a Tensor on that device."""
        inputs = [
            Tensor(x.astype(dtype)).to(device) if getattr(x, "dtype", None) == np.float64 else x
            for x in self.inputs
        ]
        return replace(self, inputs=tuple(inputs))

    def call(self) -> Any:
        return self.fn(*self.inputs, **self.options)


def call(fn: Any, *inputs: Any, **options: Any) -> Check:
    return Check(getattr(fn, "__name__", type(fn).__name__).lstrip("_"), fn, inputs, options)


def primitive_checks() -> list[Check]:
    rng = np.random.default_rng(0)

    def x(*shape: int) -> Array:
        return rng.normal(size=shape)

    def positive(*shape: int) -> Array:
        return rng.uniform(0.5, 2, shape)

    def cell() -> list[Array]:
        return [x(3, 6), x(2, 6), x(6), x(6)]

    norm, qkv = {"eps": 1e-5, "centred": True}, [x(*shape) for shape in [(4, 4), (4,)] * 3]
    heads = {"heads": 2, "mask": np.tri(3, dtype=bool), "rotary_base": 10.0}
    return [
        call(arithmetic.add, x(2, 3), x(3)),
        call(arithmetic.subtract, x(2, 3), x(2, 1)),
        call(arithmetic.negative, x(2, 3)),
        call(arithmetic.multiply, x(2, 3), x(3)),
        call(arithmetic.divide, x(2, 3), positive(3)),
        call(arithmetic.power, positive(2, 3), x(3)),
        call(arithmetic.matmul, x(2, 3, 4), x(4, 5)),
        call(elementwise.exp, x(2, 3)),
        call(elementwise.log, positive(2, 3)),
        call(elementwise.sqrt, positive(2, 3)),
        call(elementwise.tanh, x(2, 3)),
        call(elementwise.sigmoid, x(2, 3)),
        call(elementwise.relu, x(3, 4)),
        call(gaussian.normal_cdf, x(2, 3)),
        call(numeric.sin, x(2, 3)),
        call(numeric.cos, x(2, 3)),
        call(numeric._cumsum, x(2, 3), axis=1),
        call(rules.scatter, x(2, 4, 3), shape=(4, 3), key=IDS),
        call(reductions.sum, x(2, 3, 4), axis=1, keepdims=False),
        call(reductions.mean, x(2, 3, 4), axis=(0, 2), keepdims=True),
        call(reductions.max, x(2, 3, 4), axis=-1, keepdims=False),
        call(shaping.reshape, x(2, 3, 4), shape=(4, 6)),
        call(shaping.transpose, x(2, 3, 4), axes=(-1, 0, 1)),
        call(shaping.index, x(4, 3), key=IDS),
        call(shaping._concatenate, x(2, 3), x(2, 1), x(2, 2), axis=1),
        call(shaping._stack, x(2, 4), x(2, 4), x(2, 4), axis=1),
        call(shaping._where, x(2, 4), x(4), condition=MASK),
        call(shaping.astype, x(2, 3), dtype=np.float64),
        call(shaping.to, x(2, 3), device="cpu"),
        call(probabilities._softmax, x(2, 4), axis=-1, mask=MASK),
        call(probabilities._log_softmax, x(2, 4), axis=-1, mask=MASK),
        call(fused.gelu.gelu, x(2, 3)),
        call(fused.gelu.gelu_tanh, x(2, 3)),
        call(attend_in_blocks, x(2, 4, 3), x(2, 5, 3), x(2, 5, 6), causal=True, window=3, block=2),
        call(fused.dropout.dropout, x(2, 4), draws=Draws(1, 3, 0), p=0.25),
        call(fused.norms.layer_norm, x(2, 3, 5), x(5), x(5), eps=1e-5),
        call(fused.norms.rms_norm, x(2, 3, 5), x(5), eps=1e-5),
        call(fused.additive.additive_scores, x(2, 3, 5), x(2, 4, 5), x(5)),
        call(fused.char_cnn.char_cnn, x(4, 2), x(3, 2, 5), x(5), words=IDS),
        call(fused.convolution.depthwise, x(2, 4, 3), x(2, 1, 3), padding=(1, 0)),
        call(fused.gru.gru, x(2, 4, 3), *cell(), *cell(), mask=MASK),
        call(fused.gpt_block.normed_gelu, x(2, 3, 4), x(4), x(4), x(4, 5), x(5), **norm),
        call(fused.gpt_block.normed_attention, x(2, 3, 4), x(4), x(4), *qkv, **norm, **heads),
        call(fused.encoder_block.self_attention, x(2, 4, 4), *qkv, heads=2, mask=MASK),
    ]


def kernel_checks() -> list[Check]:
    """A call of each primitive that has a GPU kernel. The sizes do not divide into whole warps."""
    rng = np.random.default_rng(0)

    def x(*shape: int) -> Array:
        return rng.normal(size=shape)

    cells = [x(*shape) / 4 for _ in range(2) for shape in [(3, 105), (35, 105), (105,), (105,)]]
    mask = (np.arange(37) < np.array([[37], [20]]))[:, None]
    return [
        call(fused.gru.gru, x(2, 4, 3), *cells, x(2, 2, 35), mask=MASK),
        call(probabilities._softmax, x(2, 3, 37), axis=-1, mask=mask),
        call(probabilities._log_softmax, x(2, 3, 37), axis=-1, mask=mask),
        call(fused.norms.layer_norm, x(2, 3, 37), x(37), x(37), eps=1e-5),
        call(fused.norms.rms_norm, x(2, 3, 37), x(37), eps=1e-5),
        call(fused.gelu.gelu_tanh, x(3, 99)),
        call(gaussian.normal_cdf, x(3, 99)),
        call(fused.dropout.dropout, x(47, 99), draws=Draws(3**80, 5**55, 0), p=0.25),
        call(fused.char_cnn.char_cnn, x(4, 2), x(3, 2, 5), x(5), words=np.tile(IDS, (35, 1))),
        call(fused.convolution.depthwise, x(2, 5, 37), x(3, 1, 37), padding=(2, 1)),
        call(fused.additive.additive_scores, x(2, 13, 11), x(2, 12, 11), x(11)),
        call(shaping.index, x(4, 299), key=IDS),
    ]


def layer_checks() -> list[Check]:
    """The same layers every time, and the caller's random stream is left where it was."""
    rewind = bookmark_randomness()
    try:
        minirc.seed(0)
        return [*_layers(np.random.default_rng(0)), *map(_reader, PRESETS)]
    finally:
        rewind()


def _layers(rng: np.random.Generator) -> list[Check]:
    x, other = rng.normal(size=(2, 4, 6)), rng.normal(size=(2, 3, 6))
    pair = x, other, MASK, SHORT_MASK
    return [
        call(nn.Linear(6, 5), x),
        call(nn.Embedding(4, 3), IDS),
        call(nn.Dropout(0.3), x),
        call(nn.CharCNN(4, 2, filters=5, width=3), IDS),
        call(nn.GRUCell(6, 3), x[:, 0], other[:, 0, :3]),
        call(nn.GRU(6, 3, 2, bidirectional=True, dropout=0.3), x, MASK),
        call(nn.LSTMCell(6, 3), x[:, 0]),
        call(nn.LSTM(6, 3, bidirectional=True), x, MASK),
        call(nn.Conv1d(6, 4, 3, padding="same", groups=2), x),
        call(nn.Sequential(nn.Linear(6, 5), minirc.tanh), x),
        call(nn.mse_loss, other, x[:, :3]),
        call(nn.ModelingLayer(6, 5), x, MASK),
        call(nn.dot_product_attention, other, x, x[..., :5], MASK[:, None, :]),
        call(nn.BasicAttention(6), *pair),
        call(nn.BiDAF(6), *pair),
        call(nn.AdditiveScores(6, 6, 5), x, other),
        call(nn.SelfAttention(6, 5), x, MASK),
        call(nn.Coattention(6), *pair),
        call(nn.GatedAttention(6, 2, 5), *pair),
        call(nn.SoftmaxOutput(6), x),
        call(nn.AnswerPointer(6, 5), *pair),
        call(nn.cross_entropy, x[..., 0], IDS[:, 0] - 1, MASK),
        call(nn.gelu, x),
        call(nn.LayerNorm(6), x),
        call(nn.FeedForward(6, 5, "gelu"), x),
        call(nn.SinusoidalPositions(6), x),
        call(nn.LearnedPositions(6, 5), x),
        call(nn.scaled_dot_product_attention, other, x, x[..., :5], MASK[:, None, :]),
        call(nn.MultiheadAttention(6, 2), x, mask=MASK, causal=True),
        call(nn.TransformerEncoderLayer(6, 2, dropout=0.3), x, MASK),
        call(nn.TransformerDecoderLayer(6, 2), *pair),
        call(nn.TransformerEncoder(6, 2, 2, norm_first=True), x, MASK),
        call(nn.TransformerDecoder(6, 2, 1, norm_first=True), *pair),
        call(nn.Transformer(4, 5, 6, 2, 1), IDS, IDS[:, :3], MASK),
        call(nn.BahdanauDecoder(4, 6, 5), IDS[:, :3], x, MASK),
        call(nn.RMSNorm(6), x),
        call(nn.SwiGLU(6, 5), x),
        call(nn.rotate, x, start=2),
        call(nn.blockwise_attention, other, x, x[..., :5], block=2),
        call(nn.CausalSelfAttention(6, 3, kv_heads=1, window=3, rotary_base=10.0), x),
        call(variants.ALiBiAttention(6, 3), x),
        call(variants.SinkAttention(6, 3, window=3), x),
        call(variants.LatentAttention(6, 2, rotary_base=10.0, rank=3), x),
        call(variants.LinearAttention(6, 2, rotary_base=10.0), x),
        call(variants.DeltaAttention(6, 2), x),
        call(nn.GPT(4, 6, 2, 1, context=5, feed_forward=5), IDS),
        call(TransformerLayer(6, 4, 1, 2, dropout=0.3), x, MASK),
        call(nn.BERT(4, 6, 2, 1, context=5, feed_forward=5, separator=2), IDS, MASK),
        call(MaskedTokenHead(BERTOptions(4, 6, 2, 1)), x, rng.normal(size=(4, 6))),
        call(_adapted(rng), x),
    ]


def _adapted(rng: np.random.Generator) -> nn.LoRA:
    """After some training: while B is 0, so is the gradient of A."""
    layer = nn.LoRA(nn.Linear(6, 5), rank=2)
    layer.up.data += rng.normal(size=layer.up.shape)
    return layer


def _reader(preset: str) -> Check:
    """The loss of a whole reader, as in training, on two questions."""
    config = ReaderConfig.preset(preset, hidden=4, word_dim=5, char_dim=3, filters=6)
    examples = [
        Example(("The", "owl", "saw", "the", "fox"), ("Who", "saw", "it"), span=(0, 1)),
        Example(("Foxes", "eat", "mice"), ("Eat", "what"), span=(2, 2)),
    ]
    words, chars = Vocabulary(["the", "owl", "saw", "eat"]), Vocabulary("aehostw")
    model = ReaderModel(config, nn.Embedding(len(words), config.word_dim), len(chars))
    return Check(f"reader {preset}", model.loss, (Batcher(words, chars)(examples),), {})
