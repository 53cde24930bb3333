"""Layers, each as its equations. Sequences are (batch, length, features).

Start at module.py and linear.py, then attention.py and multi_head.py. comprehension/ has the layers
that read a passage with a question. No equation stands in checks/ or probes/.
"""

from minirc.nn import variants  # noqa: F401 (importing them registers them)
from minirc.nn.additive import AdditiveScores
from minirc.nn.attention import BasicAttention, dot_product_attention
from minirc.nn.bahdanau import BahdanauDecoder
from minirc.nn.beam_search import beam_search
from minirc.nn.bert import BERT
from minirc.nn.cache import KVCache
from minirc.nn.causal_attention import CausalSelfAttention, causal_mask
from minirc.nn.comprehension.answers import AnswerPointer, SoftmaxOutput
from minirc.nn.comprehension.bidaf import BiDAF, ModelingLayer
from minirc.nn.comprehension.char_cnn import CharCNN
from minirc.nn.comprehension.coattention import Coattention
from minirc.nn.comprehension.r_net import GatedAttention, SelfAttention
from minirc.nn.convolution import Conv1d
from minirc.nn.dropout import Dropout
from minirc.nn.embedding import Embedding
from minirc.nn.feed_forward import FeedForward, SwiGLU, gelu
from minirc.nn.flash_attention import blockwise_attention
from minirc.nn.gpt import GPT
from minirc.nn.gru import GRU, GRUCell
from minirc.nn.linear import Linear
from minirc.nn.lora import LoRA, add_lora, merge_lora
from minirc.nn.losses import cross_entropy, mse_loss
from minirc.nn.lstm import LSTM, LSTMCell
from minirc.nn.module import Module, Parameter, Sequential
from minirc.nn.multi_head import MultiheadAttention, scaled_dot_product_attention
from minirc.nn.norms import LayerNorm, RMSNorm
from minirc.nn.positional import LearnedPositions, SinusoidalPositions, rotate
from minirc.nn.probes.activations import edit_activations, record_activations
from minirc.nn.probes.attention_map import AttentionMap, label_attention
from minirc.nn.probes.knock_out import knock_out
from minirc.nn.probes.taps import edit_attention, record_attention, tap
from minirc.nn.transformer import (
    Transformer,
    TransformerDecoder,
    TransformerDecoderLayer,
    TransformerEncoder,
    TransformerEncoderLayer,
)
from minirc.patching import forward_assignments

__all__ = [
    "BERT",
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
    "LoRA",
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
    "add_lora",
    "beam_search",
    "blockwise_attention",
    "causal_mask",
    "cross_entropy",
    "dot_product_attention",
    "edit_activations",
    "edit_attention",
    "gelu",
    "knock_out",
    "label_attention",
    "merge_lora",
    "mse_loss",
    "record_activations",
    "record_attention",
    "rotate",
    "scaled_dot_product_attention",
    "tap",
]

forward_assignments(__name__)  # `nn.gelu = mine` reaches the layers that call gelu
