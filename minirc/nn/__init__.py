"""Layers, one idea a file, each as its equations. Sequences are (batch, length, features)."""

from minirc.nn.activations import edit_activations, record_activations
from minirc.nn.additive import AdditiveScores
from minirc.nn.attention import BasicAttention, dot_product_attention
from minirc.nn.attention_map import AttentionMap, label_attention
from minirc.nn.bahdanau import BahdanauDecoder
from minirc.nn.bidaf import BiDAF
from minirc.nn.blocks import (
    TransformerDecoder,
    TransformerDecoderLayer,
    TransformerEncoder,
    TransformerEncoderLayer,
)
from minirc.nn.blockwise import blockwise_attention
from minirc.nn.causal_attention import CausalSelfAttention
from minirc.nn.char_cnn import CharCNN
from minirc.nn.coattention import Coattention
from minirc.nn.convolution import Conv1d
from minirc.nn.dropout import Dropout
from minirc.nn.embedding import Embedding
from minirc.nn.feed_forward import FeedForward, gelu
from minirc.nn.gated_attention import GatedAttention
from minirc.nn.gpt import GPT
from minirc.nn.gru import GRU, GRUCell
from minirc.nn.knocking_out import knock_out
from minirc.nn.kv_cache import KVCache
from minirc.nn.layer_norm import LayerNorm
from minirc.nn.linear import Linear
from minirc.nn.losses import cross_entropy, mse_loss
from minirc.nn.lstm import LSTM, LSTMCell
from minirc.nn.modeling import ModelingLayer
from minirc.nn.module import Module, Parameter
from minirc.nn.multi_head import MultiheadAttention, scaled_dot_product_attention
from minirc.nn.pointer import AnswerPointer
from minirc.nn.positional import LearnedPositions, SinusoidalPositions
from minirc.nn.rms_norm import RMSNorm
from minirc.nn.rotary import rotate
from minirc.nn.self_attention import SelfAttention
from minirc.nn.sequential import Sequential
from minirc.nn.sliding_window import causal_mask
from minirc.nn.softmax_output import SoftmaxOutput
from minirc.nn.swiglu import SwiGLU
from minirc.nn.taps import edit_attention, record_attention, tap
from minirc.nn.transformer import Transformer
from minirc.patching import forward_assignments

__all__ = [
    "GPT",
    "GRU",
    "LSTM",
    "AdditiveScores",
    "AnswerPointer",
    "AttentionMap",
    "BahdanauDecoder",
    "BasicAttention",
    "BiDAF",
    "CausalSelfAttention",
    "CharCNN",
    "Coattention",
    "Conv1d",
    "Dropout",
    "Embedding",
    "FeedForward",
    "GRUCell",
    "GatedAttention",
    "KVCache",
    "LSTMCell",
    "LayerNorm",
    "LearnedPositions",
    "Linear",
    "ModelingLayer",
    "Module",
    "MultiheadAttention",
    "Parameter",
    "RMSNorm",
    "SelfAttention",
    "Sequential",
    "SinusoidalPositions",
    "SoftmaxOutput",
    "SwiGLU",
    "Transformer",
    "TransformerDecoder",
    "TransformerDecoderLayer",
    "TransformerEncoder",
    "TransformerEncoderLayer",
    "blockwise_attention",
    "causal_mask",
    "cross_entropy",
    "dot_product_attention",
    "edit_activations",
    "edit_attention",
    "gelu",
    "knock_out",
    "label_attention",
    "mse_loss",
    "record_activations",
    "record_attention",
    "rotate",
    "scaled_dot_product_attention",
    "tap",
]

forward_assignments(__name__)  # `nn.gelu = mine` reaches the layers that call gelu
