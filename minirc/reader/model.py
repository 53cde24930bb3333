"""The paper's reader in five layers: embedding, encoding, attention, modeling and output.

B: questions, N: context words, M: question words, U: distinct words, H: hidden size.
"""

import numpy as np

from minirc import nn
from minirc.autograd import Mask, Tensor, concatenate
from minirc.nn.embedding import take_rows
from minirc.reader.config import ReaderConfig
from minirc.squad.batches import Batch


class ReaderModel(nn.Module):
    """From a Batch to logits (B, 2, N): each word's score as the answer's start, and its end."""

    def __init__(self, config: ReaderConfig, words: nn.Embedding, num_chars: int) -> None:
        self.config = config
        hidden = config.hidden
        self.dropout = nn.Dropout(config.dropout)

        self.words, self.chars = words, None
        features = words.weight.shape[1] + config.word_match
        if config.embedding == "words+chars":
            self.chars = nn.CharCNN(num_chars, config.char_dim, config.filters, config.char_width)
            features += config.filters

        self.encoder: nn.Module
        depth = config.encoding_layers
        if config.encoding == "gru":
            self.encoder = nn.GRU(
                features, hidden, depth, bidirectional=True, dropout=config.dropout
            )
        else:
            self.encoder = TransformerLayer(features, depth, config)

        self.attention: nn.Module
        if config.attention.startswith("bidaf"):
            self.attention, features = nn.BiDAF(2 * hidden), 8 * hidden
        else:
            self.attention, features = nn.BasicAttention(2 * hidden), 2 * hidden
        self.self_attention = None
        if config.attention.endswith("+self"):
            self.self_attention, features = nn.SelfAttention(features, hidden), 2 * hidden

        self.modeling: nn.Module | None = None
        depth = config.modeling_layers
        if config.modeling == "gru":
            self.modeling = nn.ModelingLayer(features, hidden, depth, dropout=config.dropout)
        elif config.modeling == "transformer":
            self.modeling = TransformerLayer(features, depth, config)
        features = features if self.modeling is None else 2 * hidden

        self.output: nn.Module
        if config.output == "pointer":
            self.output = nn.AnswerPointer(features, hidden, question_features=2 * hidden)
        else:
            self.output = nn.SoftmaxOutput(features)

    def forward(self, batch: Batch) -> Tensor:
        context_mask, question_mask = batch.context_mask, batch.question_mask
        context, question = self.encode(batch)  # (B, N, 2H), (B, M, 2H)

        x, *_ = self.attention(context, question, context_mask, question_mask)  # (B, N, 2H or 8H)
        if self.self_attention is not None:
            x, _ = self.self_attention(self.dropout(x), context_mask)  # (B, N, 2H)
        if self.modeling is not None:
            x = self.modeling(self.dropout(x), context_mask)  # (B, N, 2H)

        if self.config.output == "pointer":
            return self.output(self.dropout(x), question, context_mask, question_mask)[0]
        return self.output(self.dropout(x))

    def encode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The embedding and encoding layers, which treat context and question alike."""
        vectors = self.words(batch.word_ids)  # (U, word_dim)
        if self.chars is not None:
            vectors = concatenate([vectors, self.chars(batch.char_ids)], axis=-1)

        def encoded(rows: np.ndarray, marks: Mask | None = None) -> Tensor:
            x = self.dropout(take_rows(vectors, rows))
            if marks is not None:
                x = concatenate([x, marks[:, :, None]], axis=-1)
            return self.dropout(self.encoder(x, rows != 0))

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


class TransformerLayer(nn.Module):
    """Encoder blocks that fit where a biGRU would: (B, N, features) to (B, N, 2H)."""

    def __init__(self, features: int, depth: int, config: ReaderConfig) -> None:
        dim = 2 * config.hidden
        self.projection = nn.Linear(features, dim)
        self.positions = nn.SinusoidalPositions(dim)
        self.blocks = nn.TransformerEncoder(
            dim, config.heads, depth, feed_forward=2 * dim, dropout=config.dropout, norm_first=True
        )

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        return self.blocks(self.positions(self.projection(x)), mask)
