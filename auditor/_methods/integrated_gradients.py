"""Integrated gradients (Sundararajan et al. 2017) from the all-masked input, through Captum.

A fine-tuned transformer changes its mind within a short stretch of the path. So the path is cut into
pieces, each integrated by Gauss-Legendre, and only the pieces that miss their own sum get more steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from auditor._config.definitions import MethodInfo
from auditor._core.example import Example
from auditor._core.method import Method, one_by_one
from auditor._core.probe import Probe

FIRST_PIECES = 4
STEPS_PER_PIECE = 4
MAX_STEPS = 256
TOLERANCE = 0.05
_SMALLEST_CHANGE = 0.01  # in log-odds; an error relative to less than this would only measure rounding
Piece = tuple[float, float]


@dataclass(frozen=True)
class Integral:
    scores: np.ndarray
    error: float  # how far their sum is from the change in the target, as a share of that change
    steps: int


class _Path:
    """The straight line from the baseline's embeddings, at 0, to the input's, at 1."""

    def __init__(self, probe: Probe, example: Example) -> None:
        self.probe, self.example = probe, example
        self.ends = list(zip(probe.embeddings(example, masked=True), probe.embeddings(example), strict=True))

    def at(self, places: Sequence[float]) -> tuple[Tensor, ...]:
        return tuple(torch.cat([start.lerp(end, place) for place in places]) for start, end in self.ends)

    def targets(self, places: Sequence[float]) -> dict[float, float]:
        values = self.probe.target_at(self.example, self.at(places))
        return dict(zip(places, values.tolist(), strict=True))

    def attributions(self, pieces: Sequence[Piece]) -> dict[Piece, np.ndarray]:
        from captum.attr import IntegratedGradients  # slow to import

        probe, length = self.probe, self.example.length
        method = IntegratedGradients(lambda *embeddings: probe.target_at(self.example, embeddings))

        def run(part: slice) -> Tensor:
            starts, ends = zip(*pieces[part], strict=True)
            rows = probe.batcher.rows_per_pass(length)
            per_embedding = method.attribute(
                self.at(ends),
                self.at(starts),
                n_steps=STEPS_PER_PIECE,
                method="gausslegendre",
                internal_batch_size=rows if rows < STEPS_PER_PIECE else None,
            )
            return torch.cat(per_embedding, -1).detach().cpu().double().sum(-1)

        with probe.gradients():
            per_position = torch.cat(probe.batcher.in_batches(len(pieces), length, run, rows_each=STEPS_PER_PIECE))
        return {piece: self.example.per_unit(row) for piece, row in zip(pieces, per_position.numpy(), strict=True)}


def integral(probe: Probe, example: Example) -> Integral:
    return probe.remembered(example, "integrated-gradients", lambda: _integrate(probe, example))


def _integrate(probe: Probe, example: Example) -> Integral:
    path = _Path(probe, example)
    edges = np.linspace(0, 1, FIRST_PIECES + 1).tolist()
    target = path.targets(edges[:-1]) | {1.0: float(example.target.value(probe.reference(example)))}
    pieces = path.attributions(list(pairwise(edges)))
    steps = FIRST_PIECES * STEPS_PER_PIECE
    while True:
        changes = np.array([target[end] - target[start] for start, end in pieces])
        misses = np.array([scores.sum() for scores in pieces.values()]) - changes
        error = abs(misses.sum()) / max(abs(changes.sum()), _SMALLEST_CHANGE)
        # Misses that cancel by luck would leave the sum right and the scores wrong.
        gross_error = np.abs(misses).sum() / max(np.abs(changes).sum(), _SMALLEST_CHANGE)
        if not max(error, gross_error) > TOLERANCE or steps >= MAX_STEPS:
            return Integral(np.sum(list(pieces.values()), axis=0), error, steps)
        start, end = worst = list(pieces)[np.abs(misses).argmax()]
        middle = (start + end) / 2
        del pieces[worst]
        target |= path.targets([middle])
        pieces |= path.attributions([(start, middle), (middle, end)])
        steps += 2 * STEPS_PER_PIECE


def _caveats(probe: Probe, example: Example) -> list[str]:
    error = integral(probe, example).error
    return [f"integrated-gradients missed its sum by {error:.0%}."] if error > TOLERANCE else []


INTEGRATED_GRADIENTS = Method(
    MethodInfo("integrated-gradients", signed=True),
    one_by_one(lambda probe, example: integral(probe, example).scores),
    cost=lambda _, example: 3.5 * FIRST_PIECES * STEPS_PER_PIECE * example.length,
    unmet=lambda traits: traits.no_gradients,
    many_passes=True,
    caveats=_caveats,
)
METHODS = (INTEGRATED_GRADIENTS,)
