"""Layers, one idea a file, each as its equations. Sequences are (batch, length, features)."""

from minirc.nn.additive import AdditiveScores
from minirc.nn.attention import BasicAttention, dot_product_attention
from minirc.nn.bidaf import BiDAF
from minirc.nn.char_cnn import CharCNN
from minirc.nn.dropout import Dropout
from minirc.nn.embedding import Embedding
from minirc.nn.gru import GRU, GRUCell
from minirc.nn.linear import Linear
from minirc.nn.losses import cross_entropy
from minirc.nn.modeling import ModelingLayer
from minirc.nn.module import Module, Parameter
from minirc.nn.pointer import AnswerPointer
from minirc.nn.recording import record_attention
from minirc.nn.self_attention import SelfAttention
from minirc.nn.softmax_output import SoftmaxOutput

__all__ = [
    "GRU",
    "AdditiveScores",
    "AnswerPointer",
    "BasicAttention",
    "BiDAF",
    "CharCNN",
    "Dropout",
    "Embedding",
    "GRUCell",
    "Linear",
    "ModelingLayer",
    "Module",
    "Parameter",
    "SelfAttention",
    "SoftmaxOutput",
    "cross_entropy",
    "dot_product_attention",
    "record_attention",
]
