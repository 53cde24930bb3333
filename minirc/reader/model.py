"""The paper's reader in five layers: embedding, encoding, attention, modeling and output.

B: questions, N: context words, M: question words, U: distinct words, H: hidden size.
"""

import numpy as np

from minirc import nn
from minirc.autograd import Mask, Tensor, concatenate
from minirc.reader.config import ReaderConfig
from minirc.reader.fitting import fit
from minirc.reader.parts import THEN_SELF, run
from minirc.squad.batches import Batch


class ReaderModel(nn.Module):
    """From a Batch to logits (B, 2, N): each word's score as the answer's start, and its end."""

    def __init__(self, config: ReaderConfig, words: nn.Embedding, num_chars: int) -> None:
        self.config = config
        self.dropout = nn.Dropout(config.dropout)

        self.words, self.chars = words, None
        features = words.weight.shape[1] + config.word_match
        if config.embedding == "words+chars":
            self.chars = nn.CharCNN(num_chars, config.char_dim, config.filters, config.char_width)
            features += config.filters

        # Each slot gets the part that the configuration names; stock_parts.py has ours.
        self.encoder, encoded = fit("encoding", config, features)
        self.attention, features = fit("attention", config, encoded)
        self.self_attention = None
        if config.attention.endswith(THEN_SELF):
            self.self_attention = nn.SelfAttention(features, config.hidden)
            features = 2 * config.hidden
        self.modeling, features = fit("modeling", config, features, encoded)
        self.output, _ = fit("output", config, features, encoded)

    def forward(self, batch: Batch) -> Tensor:
        context_mask, question_mask = batch.context_mask, batch.question_mask
        context, question = self.encode(batch)  # (B, N, 2H), (B, M, 2H)

        x = run(self.attention, context, question, context_mask, question_mask)  # (B, N, any)
        if self.self_attention is not None:
            x = run(self.self_attention, self.dropout(x), context_mask)  # (B, N, 2H)
        if self.modeling is not None:
            x = run(self.modeling, self.dropout(x), context_mask)  # (B, N, 2H)
        return run(self.output, self.dropout(x), question, context_mask, question_mask)

    def encode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The embedding and encoding layers, which treat context and question alike."""
        vectors = self.words(batch.word_ids)  # (U, word_dim)
        if self.chars is not None:
            vectors = concatenate([vectors, self.chars(batch.char_ids)], axis=-1)

        def encoded(rows: np.ndarray, marks: Mask | None = None) -> Tensor:
            x = self.dropout(vectors[rows])
            if marks is not None:
                x = concatenate([x, marks[:, :, None]], axis=-1)
            return self.dropout(run(self.encoder, x, rows != 0))

        contexts = batch.passages[batch.passage_of]  # (B, N)
        if self.config.word_match:  # every word of the question is in the question
            return encoded(contexts, batch.in_question), encoded(
                batch.questions, batch.question_mask
            )
        if self.training:  # each question gets a dropout mask of its own
            return encoded(contexts), encoded(batch.questions)
        return encoded(batch.passages)[batch.passage_of], encoded(batch.questions)

    def loss(self, batch: Batch) -> Tensor:
        """-ln p_start - ln p_end at the true answer, averaged over the questions."""
        logits, mask = self(batch), batch.context_mask
        start, end = (nn.cross_entropy(logits[:, i], batch.spans[:, i], mask) for i in (0, 1))
        return start + end
