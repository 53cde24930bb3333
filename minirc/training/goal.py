"""The held-out score by which a run chooses its best checkpoint."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Goal:
    score: str  # its key in a row of the history
    sign: int  # 1 if more is better, and -1 if less is
    summary: str  # how a row is reported, as a %-format
    unit: str  # what a step counts, for the progress bar


BEST_F1 = Goal("f1", 1, "held-out F1 %(f1).1f, exact match %(exact_match).1f", "questions")
LEAST_LOSS = Goal("held_out_loss", -1, "held-out loss %(held_out_loss).3f\n%(sample)s\n", "tokens")
