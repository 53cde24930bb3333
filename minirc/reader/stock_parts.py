"""The parts that come with minirc."""

from minirc import nn
from minirc.reader.layers.conv_attention import ConvAttention
from minirc.reader.layers.narrow_bidaf import NarrowBiDAF
from minirc.reader.layers.transformer import TransformerLayer
from minirc.reader.parts import part


@part("encoding", "gru")
def gru_encoder(features: int, hidden: int, encoding_layers: int, dropout: float) -> nn.Module:
    return nn.GRU(features, hidden, encoding_layers, bidirectional=True, dropout=dropout)


@part("encoding", "transformer")
def transformer_encoder(
    features: int, hidden: int, encoding_layers: int, heads: int, dropout: float
) -> nn.Module:
    return TransformerLayer(features, 2 * hidden, encoding_layers, heads, dropout)


@part("encoding", "conv-attention")
def conv_attention_encoder(
    features: int, hidden: int, encoding_layers: int, heads: int, dropout: float
) -> nn.Module:
    return ConvAttention(features, 2 * hidden, encoding_layers, heads, dropout)


@part("attention", "bidaf")
def bidaf(features: int) -> nn.Module:
    return nn.BiDAF(features)


@part("attention", "basic")
def basic_attention(features: int) -> nn.Module:
    return nn.BasicAttention(features)


@part("attention", "narrow-bidaf")
def narrow_bidaf(features: int) -> nn.Module:
    return NarrowBiDAF(features)


@part("attention", "coattention")
def coattention(features: int) -> nn.Module:
    return nn.Coattention(features)


@part("attention", "r-net")
def gated_attention(features: int, hidden: int) -> nn.Module:
    # Scoring every pair of passage words takes a time in proportion to the width of the scores.
    return nn.GatedAttention(features, hidden, score_size=max(1, hidden // 2))


@part("modeling", "gru")
def gru_modeling(features: int, hidden: int, modeling_layers: int, dropout: float) -> nn.Module:
    return nn.ModelingLayer(features, hidden, modeling_layers, dropout=dropout)


@part("modeling", "transformer")
def transformer_modeling(
    features: int, hidden: int, modeling_layers: int, heads: int, dropout: float
) -> nn.Module:
    return TransformerLayer(features, 2 * hidden, modeling_layers, heads, dropout)


@part("modeling", "conv-attention")
def conv_attention_modeling(
    features: int, hidden: int, modeling_layers: int, heads: int, dropout: float
) -> nn.Module:
    return ConvAttention(features, 2 * hidden, modeling_layers, heads, dropout)


@part("modeling", "none")
def no_modeling(features: int) -> None:
    return None


@part("output", "softmax")
def softmax_output(features: int) -> nn.Module:
    return nn.SoftmaxOutput(features)


@part("output", "pointer")
def pointer(features: int, hidden: int, question_features: int) -> nn.Module:
    return nn.AnswerPointer(features, hidden, question_features)
