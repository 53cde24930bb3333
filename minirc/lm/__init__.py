"""Language models: writing text, training, published weights, and experiments on heads.

The model itself is nn/gpt.py. Read bpe.py, sampling.py and trainer.py next, and then heads.py.
"""

from minirc.lm.activation_patching import patch_heads, patch_stream, patched_from
from minirc.lm.bpe import BPE
from minirc.lm.evaluation import evaluate
from minirc.lm.heads import head_scores
from minirc.lm.induction import copying_accuracy, grow_induction_head
from minirc.lm.language_model import LanguageModel
from minirc.lm.launch import train
from minirc.lm.lens import logit_lens
from minirc.nn.slots import part

__all__ = [
    "BPE",
    "LanguageModel",
    "copying_accuracy",
    "evaluate",
    "grow_induction_head",
    "head_scores",
    "logit_lens",
    "part",
    "patch_heads",
    "patch_stream",
    "patched_from",
    "train",
]
