"""Two attention parts that go beyond the five readers of Makow's paper."""

from minirc import nn
from minirc.reader.parts import part


@part("attention", "coattention")
def coattention(features: int) -> nn.Module:
    return nn.Coattention(features)


@part("attention", "r-net")
def gated_attention(features: int, hidden: int) -> nn.Module:
    # Scoring every pair of passage words takes a time in proportion to the width of the scores.
    return nn.GatedAttention(features, hidden, score_size=max(1, hidden // 2))
