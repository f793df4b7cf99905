"""Encoders with additive attention, and their training. They are never shown padding, as in an audit."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from validation.deceivers.sentences import PAD

WIDTH, BATCH = 32, 64

# From the rows of a batch, its logits, and its weights with the padding put back.
Loss = Callable[[Tensor, Tensor, Tensor], Tensor]


class Encoder(nn.Module):
    """Unless it is recurrent, a state holds one word, and reaches the output only through its weight.

    Such states are unbounded, which leaves one way to deceive: a small weight on a large state.
    """

    def __init__(self, words: int, recurrent: bool = False) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, WIDTH)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.lstm = nn.LSTM(WIDTH, WIDTH // 2, batch_first=True, bidirectional=True) if recurrent else None
        self.project = nn.Identity() if recurrent else nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU())
        self.score = nn.Sequential(nn.Linear(WIDTH, WIDTH // 2), nn.Tanh(), nn.Linear(WIDTH // 2, 1))
        self.output = nn.Linear(WIDTH, 2)

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        embedded = self.embedding(ids)
        states = self.project(self.lstm(embedded)[0] if self.lstm else embedded)
        weights = self.score(states)[..., 0].softmax(1)
        return self.output((weights[..., None] * states).sum(1)), weights


def train(net: Encoder, ids: Tensor, loss: Loss, epochs: int, rate: float) -> Encoder:
    optimiser = torch.optim.Adam(net.parameters(), rate, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    for _ in range(epochs):
        batches = [part for rows in _by_length(ids) for part in rows[torch.randperm(len(rows))].split(BATCH)]
        for number in torch.randperm(len(batches)).tolist():
            rows = batches[number]
            optimiser.zero_grad()
            # A rare length makes a small batch, which must not count as much as a full one.
            (loss(rows, *_run(net, ids[rows])) * len(rows) / BATCH).backward()
            optimiser.step()
        schedule.step()
    return net.eval()


@torch.no_grad()
def read(net: Encoder, ids: Tensor) -> tuple[Tensor, Tensor]:
    """The logits and weights of padded texts."""
    logits, weights = torch.zeros(len(ids), 2), torch.zeros(ids.shape)
    for rows in _by_length(ids):
        logits[rows], weights[rows] = _run(net, ids[rows])
    return logits, weights


def _by_length(ids: Tensor) -> list[Tensor]:
    lengths = (ids != PAD).sum(1)
    return [(lengths == length).nonzero()[:, 0] for length in lengths.unique()]


def _run(net: Encoder, ids: Tensor) -> tuple[Tensor, Tensor]:
    length = int((ids[0] != PAD).sum())
    logits, weights = net(ids[:, :length])
    return logits, nn.functional.pad(weights, (0, ids.shape[1] - length))
