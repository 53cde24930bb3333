"""Readers: their configuration, the five-layer model, training, checkpoints and answers."""

from minirc.reader.base import Reader
from minirc.reader.config import PRESETS, ReaderConfig
from minirc.reader.explanation import Explanation
from minirc.reader.settings import TrainSettings
from minirc.reader.spans import Answer
from minirc.reader.training import train

__all__ = ["PRESETS", "Answer", "Explanation", "Reader", "ReaderConfig", "TrainSettings", "train"]
