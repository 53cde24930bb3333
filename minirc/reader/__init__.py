"""Readers: their configuration, the five-layer model, training, checkpoints and answers."""

from minirc.reader.base import Reader
from minirc.reader.config import PRESETS, ReaderConfig, TrainSettings
from minirc.reader.ensemble import Ensemble
from minirc.reader.explain.explanation import Explanation
from minirc.reader.launch import train
from minirc.reader.parts import part
from minirc.reader.pretrained.bert_reader import load_bert
from minirc.reader.spans import Answer

__all__ = [
    "PRESETS",
    "Answer",
    "Ensemble",
    "Explanation",
    "Reader",
    "ReaderConfig",
    "TrainSettings",
    "load_bert",
    "part",
    "train",
]
