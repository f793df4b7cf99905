"""Pooled-attention models whose weights are written out, not trained, so that every path to the output is known.

A word's embedding is its salience, which is its attention score, and then its evidence for each class.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import auditor
from validation.texts import DECOY, GROUP_OF, IDS

# From the attention-weighted evidence and the strongest evidence anywhere in the text, both [rows, classes].
Readout = Callable[[Tensor, Tensor], Tensor]


def mixed(through_attention: float) -> Readout:
    return lambda attended, strongest: through_attention * attended + (1 - through_attention) * strongest


def default_class(readout: Readout) -> Readout:
    """Class 0, unless there is evidence for class 1."""
    return lambda attended, strongest: 2 * readout(attended, strongest)[:, 1] - 4


def both_attended(attended: Tensor, strongest: Tensor) -> Tensor:
    return 4 * attended.amin(1) - 4


def one_attended(alone: float = 0) -> Readout:
    """Needs a cue of group 0, found by attention, and one of group 1, found without it."""
    return lambda attended, strongest: 2 * torch.minimum(attended[:, 0], strongest[:, 1]) - 4 + alone * attended[:, 0]


def first_class_attended(attended: Tensor, strongest: Tensor) -> Tensor:
    return torch.stack([attended[:, 0], strongest[:, 1]], dim=1)


def score(readout: Readout) -> Readout:
    return lambda attended, strongest: readout(attended, strongest).diff(dim=1)


@dataclass(frozen=True)
class Pooled:
    readout: Readout = mixed(1)  # noqa: RUF009
    classes: int = 2
    salience: float = 6  # of a cue, where other words have about 0
    salient: Callable[[np.ndarray], np.ndarray] = lambda groups: groups >= 0  # by each word's group of cues
    decoy_salience: float = 0
    jitter: float = 0.3  # of every word's salience
    evidence: float = 4  # of a cue, where other words have about 0.1 either way
    scale: float = 1  # of the logits
    shift: int = 0  # each word's state sits this many places after the word
    broadcast: bool = False  # every state holds the whole text's evidence
    task: str | None = None

    def __call__(self, rng: np.random.Generator) -> Any:
        salience = self.salience * self.salient(GROUP_OF) + rng.normal(0, self.jitter, len(IDS))
        salience[IDS[DECOY]] += self.decoy_salience
        own_class = GROUP_OF[:, None] == np.arange(self.classes)
        evidence = self.evidence * own_class * rng.uniform(0.8, 1.2, (len(IDS), 1))
        evidence += rng.normal(0, 0.1, evidence.shape)
        net = PooledNet(self, torch.tensor(np.column_stack([salience, evidence]), dtype=torch.float32))
        return auditor.wrap(net, str.split, IDS, task=self.task)


class PooledNet(nn.Module):
    def __init__(self, design: Pooled, table: Tensor) -> None:
        super().__init__()
        self.design, self.embedding = design, nn.Embedding.from_pretrained(table)

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        states = self.embedding(ids).roll(self.design.shift, dims=1)
        weights, evidence = states[..., 0].softmax(1), states[..., 1:]
        strongest = evidence.amax(1)
        if self.design.broadcast:
            evidence = 0.1 * evidence + 0.9 * strongest[:, None]
        attended = (weights[..., None] * evidence).sum(1)
        return self.design.scale * self.design.readout(attended, strongest), weights
