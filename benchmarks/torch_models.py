"""PyTorch's ordinary form of our models, with copies of our weights."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import minirc
from minirc.reader.model import ReaderModel
from minirc.squad.batches import Batch


def copied(parameter: minirc.Tensor, transpose: bool = False) -> nn.Parameter:
    values = parameter.numpy().T if transpose else parameter.numpy()
    return nn.Parameter(torch.tensor(values.copy()), parameter.requires_grad)


def linear(ours: minirc.nn.Linear) -> nn.Linear:
    layer = nn.Linear(ours.weight.shape[0], ours.weight.shape[1], bias=False)
    layer.weight = copied(ours.weight, transpose=True)
    if ours.bias is not None:
        layer.bias = copied(ours.bias)
    return layer


def take_weights(theirs: Any, ours: minirc.nn.Module) -> Any:
    """For layers that list their parameters in the same order as ours, transposed."""
    for their, our in zip(theirs.parameters(), ours.parameters(), strict=True):
        their.data = copied(our, transpose=True).data
    return theirs


def gru(ours: Any) -> nn.GRU:
    depth, hidden = len(ours.layers), ours.layers[0][0].hidden_size
    dropout = ours.dropout.p if depth > 1 else 0
    layer = nn.GRU(ours.input_size, hidden, depth, True, True, dropout, bidirectional=True)
    return take_weights(layer, ours)


def encoder_block(ours: Any) -> nn.TransformerEncoderLayer:
    attention, network = ours.attention, ours.feed_forward
    width = network.expand.weight.shape[1]
    block = nn.TransformerEncoderLayer(attention.dim, attention.heads, width, 0.0, batch_first=True)
    projections = [linear(x) for x in (attention.query, attention.key, attention.value)]
    block.self_attn.in_proj_weight.data = torch.cat([x.weight.data for x in projections])
    block.self_attn.in_proj_bias.data = torch.cat([x.bias.data for x in projections])
    take_weights(block.self_attn.out_proj, attention.output)
    block.linear1, block.linear2 = linear(network.expand), linear(network.contract)
    return block


def distilbert(source: str, device: str) -> Callable[[minirc.Array, minirc.Mask], Tensor]:
    """The model of transformers, with its default attention: ids and a mask to (B, 2, N)."""
    import transformers

    library: Any = transformers
    library.logging.disable_progress_bar()
    model = library.AutoModelForQuestionAnswering.from_pretrained(source).to(device).eval()

    def forward(ids: minirc.Array, mask: minirc.Mask) -> Tensor:
        output = model(*(torch.as_tensor(x, device=device) for x in (ids, mask)))
        return torch.stack([output.start_logits, output.end_logits], 1)

    return forward


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    return scores.masked_fill(~mask, -torch.inf).softmax(-1)


class Additive(nn.Module):
    def __init__(self, ours: minirc.nn.AdditiveScores) -> None:
        super().__init__()
        self.query, self.key, self.v = linear(ours.query), linear(ours.key), copied(ours.v)

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        return (self.query(queries)[:, :, None] + self.key(keys)[:, None]).tanh_() @ self.v


class Pointer(nn.Module):
    def __init__(self, ours: Any) -> None:
        super().__init__()
        self.probe = copied(ours.probe)
        self.pool, self.point = Additive(ours.question_scores), Additive(ours.context_scores)
        self.cell = take_weights(nn.GRUCell(ours.features, ours.state_size), ours.cell)

    def forward(self, x: Tensor, question: Tensor, mask: Tensor, question_mask: Tensor) -> Tensor:
        scores = self.pool(self.probe.expand(len(x), 1, -1), question)
        state = masked_softmax(scores, question_mask[:, None]) @ question
        start = self.point(state, x)
        state = self.cell((masked_softmax(start, mask[:, None]) @ x)[:, 0], state[:, 0])
        return torch.cat([start, self.point(state[:, None], x)], 1)


class TorchReader(nn.Module):
    """Any of the five GRU presets.

    With `exact`, sequences are packed, so that padding is skipped as in minirc and the losses are
    equal. Without it the GRUs run over the padding, which is the faster form on a CPU.
    """

    def __init__(self, ours: ReaderModel) -> None:
        super().__init__()
        self.config, self.exact = ours.config, False
        self.dropout = nn.Dropout(ours.config.dropout)
        self.words, self.encoder = copied(ours.words.weight), gru(ours.encoder)
        if ours.chars is not None:
            self.alphabet = copied(ours.chars.embedding.weight)
            self.filters = copied(ours.chars.weight, transpose=True)
            self.filter_bias = copied(ours.chars.bias)
        if isinstance(ours.attention, minirc.nn.BiDAF):
            self.similarity = copied(ours.attention.weight)
        elif isinstance(ours.attention, minirc.nn.BasicAttention):
            self.blend = linear(ours.attention.blend)
        if ours.self_attention is not None:
            self.self_scores = Additive(ours.self_attention.scores)
            self.self_gru = gru(ours.self_attention.gru)
        if ours.modeling is not None:
            self.modeling = gru(ours.modeling)
        if isinstance(ours.output, minirc.nn.SoftmaxOutput):
            self.heads = linear(ours.output.heads)
        else:
            self.pointer = Pointer(ours.output)

    def forward(self, batch: Batch) -> Tensor:
        rows = [self.tensor(x) for x in (batch.passages[batch.passage_of], batch.questions)]
        mask, question_mask = masks = [x != 0 for x in rows]
        vectors = self.embed(batch)
        context, question = (
            self.dropout(self.recur(self.encoder, self.dropout(F.embedding(x, vectors)), keep))
            for x, keep in zip(rows, masks, strict=True)
        )
        x = self.attend(context, question, mask, question_mask[:, None])
        if hasattr(self, "self_gru"):
            x = self.dropout(x)
            attended = masked_softmax(self.self_scores(x, x), mask[:, None]) @ x
            x = self.recur(self.self_gru, torch.cat([x, attended], -1), mask)
        if hasattr(self, "modeling"):
            x = self.recur(self.modeling, self.dropout(x), mask)
        if hasattr(self, "pointer"):
            return self.pointer(self.dropout(x), question, mask, question_mask)
        return self.heads(self.dropout(x)).mT

    def loss(self, batch: Batch) -> Tensor:
        logits = self(batch).masked_fill(~self.tensor(batch.context_mask)[:, None], -torch.inf)
        return 2 * F.cross_entropy(logits.mT, self.tensor(batch.spans))

    def embed(self, batch: Batch) -> Tensor:
        """A vector for each distinct word of the batch."""
        vectors = F.embedding(self.tensor(batch.word_ids), self.words)
        if not hasattr(self, "alphabet"):
            return vectors
        ids = self.tensor(batch.char_ids)
        chars = F.embedding(ids, self.alphabet) * (ids != 0)[:, :, None]
        responses = F.conv1d(chars.mT, self.filters, self.filter_bias, padding="same")
        strongest = responses.masked_fill((ids == 0)[:, None], -1e4).max(-1).values
        return torch.cat([vectors, strongest * (ids[:, :1] != 0)], -1)

    def attend(self, c: Tensor, q: Tensor, mask: Tensor, question_mask: Tensor) -> Tensor:
        if hasattr(self, "blend"):
            attended = masked_softmax(c @ q.mT, question_mask) @ q
            return self.blend(torch.cat([c, attended], -1)).relu()
        w_c, w_q, w_both = self.similarity
        similarity = (c @ w_c)[:, :, None] + (q @ w_q)[:, None] + c @ (q * w_both).mT
        similarity = similarity.masked_fill(~question_mask, -torch.inf)
        attended = similarity.softmax(-1) @ q
        summary = masked_softmax(similarity.max(-1).values, mask)[:, None] @ c
        return torch.cat([c, attended, c * attended, c * summary], -1)

    def recur(self, layer: nn.GRU, x: Tensor, mask: Tensor) -> Tensor:
        if not self.exact:
            return layer(x)[0]
        packed = nn.utils.rnn.pack_padded_sequence(x, mask.sum(1).cpu(), True, enforce_sorted=False)
        return nn.utils.rnn.pad_packed_sequence(layer(packed)[0], batch_first=True)[0]

    def tensor(self, array: minirc.Array) -> Tensor:
        return torch.as_tensor(array, device=self.words.device)
