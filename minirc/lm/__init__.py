"""Language models: writing text, training, published weights, and experiments on heads."""

from minirc.lm.language_model import LanguageModel

__all__ = ["LanguageModel"]
