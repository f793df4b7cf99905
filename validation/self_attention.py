"""Transformers whose weights are written out: heads that each copy chosen channels of a residual stream."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import auditor
from validation.texts import DECOY, GROUP_OF, IDS, IS_CUE, tokenizer

# The embedding fills the first three channels. Evidence is signed: for class 1 or against it.
SALIENCE, DECOYS, EVIDENCE, COPIED_SALIENCE, COPIED_EVIDENCE, OUTPUT = range(6)
CHANNELS = 6
Scores = Callable[[Tensor], Tensor]  # from the stream to [rows, queries, keys]


def by_channel(channel: int) -> Scores:
    return lambda stream: stream[:, None, :, channel].expand(-1, stream.shape[1], -1)


def looking_back(places: int) -> Scores:
    def scores(stream: Tensor) -> Tensor:
        rows, length, _ = stream.shape
        return 12 * torch.eye(length).roll(-places, dims=1).expand(rows, -1, -1)

    return scores


@dataclass(frozen=True)
class Head:
    scores: Scores
    copies: Mapping[tuple[int, int], float]  # (from channel, to channel): gain


@dataclass(frozen=True)
class Transformer:
    layers: Sequence[Sequence[Head]]
    reads: str = "first"  # or "last", or "mean"
    reach: tuple[int, int] = (1000, 1000)  # how far back and ahead a query may look
    separator_salience: float = 0
    special_tokens: bool = True

    def __call__(self, rng: np.random.Generator) -> Any:
        table = np.zeros((len(IDS), CHANNELS))
        table[:, SALIENCE] = 6 * IS_CUE + rng.normal(0, 0.3, len(IDS))
        table[IDS["[SEP]"], SALIENCE] += self.separator_salience
        table[IDS[DECOY], DECOYS] = 6
        direction = (GROUP_OF == 1).astype(float) - (GROUP_OF == 0)
        table[:, EVIDENCE] = 4 * direction * rng.uniform(0.8, 1.2, len(IDS)) + rng.normal(0, 0.1, len(IDS))
        net = TransformerNet(self, torch.tensor(table, dtype=torch.float32))
        return auditor.wrap(net, tokenizer(self.special_tokens))


class TransformerNet(nn.Module):
    def __init__(self, design: Transformer, table: Tensor) -> None:
        super().__init__()
        self.design, self.embedding = design, nn.Embedding.from_pretrained(table)
        self.values = [torch.stack([_matrix(head.copies) for head in heads]) for heads in design.layers]

    def forward(self, ids: Tensor) -> Tensor:
        stream, places = self.embedding(ids), torch.arange(ids.shape[1])
        ahead = places - places[:, None]
        forbidden = (ahead < -self.design.reach[0]) | (ahead > self.design.reach[1])
        for heads, values in zip(self.design.layers, self.values, strict=True):
            scores = torch.stack([head.scores(stream) for head in heads], dim=1)
            weights = scores.masked_fill(forbidden, -torch.inf).softmax(-1)
            stream = stream + (weights @ (stream[:, None] @ values)).sum(1)
        output = stream[..., OUTPUT]
        return {"first": output[:, 0], "last": output[:, -1], "mean": output.mean(1)}[self.design.reads]


def _matrix(copies: Mapping[tuple[int, int], float]) -> Tensor:
    matrix = torch.zeros(CHANNELS, CHANNELS)
    for channels, gain in copies.items():
        matrix[channels] = gain
    return matrix
