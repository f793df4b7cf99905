"""Integrated gradients (Sundararajan et al. 2017) from the all-masked input, through Captum.

A fine-tuned transformer changes its mind within a short stretch of the path. So the path is cut into
pieces, each integrated by Gauss-Legendre, and only the pieces that miss their own sum get more steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from auditor._config.definitions import MethodInfo
from auditor._core.example import Example
from auditor._core.hooks import Hooks
from auditor._core.method import Method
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
    """The straight line from the baseline's embeddings, at 0, to the input's, at 1; and what is known along it."""

    def __init__(self, probe: Probe, example: Example) -> None:
        self.example, self.steps = example, 0
        self.ends = list(zip(probe.embeddings(example, masked=True), probe.embeddings(example), strict=True))
        self.targets = {1.0: float(example.target.value(probe.reference(example)))}
        self.scores: dict[Piece, np.ndarray] = {}
        self.waiting: list[Piece] = list(pairwise(np.linspace(0, 1, FIRST_PIECES + 1).tolist()))

    def errors(self) -> tuple[np.ndarray, float, float]:
        """Each piece's miss, the error of the sum, and that of the pieces, which luck cannot cancel."""
        changes = np.array([self.targets[end] - self.targets[start] for start, end in self.scores])
        misses = np.array([scores.sum() for scores in self.scores.values()]) - changes
        net = abs(misses.sum()) / max(abs(changes.sum()), _SMALLEST_CHANGE)
        return misses, net, np.abs(misses).sum() / max(np.abs(changes).sum(), _SMALLEST_CHANGE)

    def refine(self) -> None:
        """Halves the worst piece, unless the integral is good enough."""
        self.steps += STEPS_PER_PIECE * len(self.waiting)
        misses, *errors = self.errors()
        self.waiting = []
        if max(errors) > TOLERANCE and self.steps < MAX_STEPS:
            start, end = worst = list(self.scores)[np.abs(misses).argmax()]
            del self.scores[worst]
            self.waiting = [(start, (start + end) / 2), ((start + end) / 2, end)]


def integrals(probe: Probe, examples: Sequence[Example]) -> list[Integral]:
    return probe.all_remembered(examples, "integrated-gradients", partial(_integrate, probe))


def _integrate(probe: Probe, examples: Sequence[Example]) -> list[Integral]:
    """The paths are refined in step, so that they share passes."""
    paths = [_Path(probe, example) for example in examples]
    while pieces := [(path, piece) for path in paths for piece in path.waiting]:
        points = [(path, start) for path, (start, _) in pieces if start not in path.targets]
        for (path, place), value in zip(points, _targets(probe, points), strict=True):
            path.targets[place] = value
        for (path, piece), scores in zip(pieces, _attributions(probe, pieces), strict=True):
            path.scores[piece] = scores
        for path in (path for path in paths if path.waiting):
            path.refine()
    return [Integral(np.sum(list(path.scores.values()), axis=0), path.errors()[1], path.steps) for path in paths]


def _embeddings(points: Sequence[tuple[_Path, float]]) -> tuple[Tensor, ...]:
    rows = ([start.lerp(end, place)[0] for start, end in path.ends] for path, place in points)
    return tuple(pad_sequence(list(each), batch_first=True) for each in zip(*rows, strict=True))


def _through(probe: Probe, examples: Sequence[Example], *embeddings: Tensor) -> Tensor:
    """Captum repeats the rows for each step."""
    rows = [*examples] * (len(embeddings[0]) // len(examples))
    return probe.targets_under(rows, Hooks(lambda number, _: embeddings[number]))


def _targets(probe: Probe, points: Sequence[tuple[_Path, float]]) -> list[float]:
    def run(places: Sequence[int]) -> list[float]:
        part = [points[place] for place in places]
        return _through(probe, [path.example for path, _ in part], *_embeddings(part)).tolist()

    return probe.pooled([path.example for path, _ in points], run)


def _attributions(probe: Probe, pieces: Sequence[tuple[_Path, Piece]]) -> list[np.ndarray]:
    from captum.attr import IntegratedGradients  # slow to import

    def run(places: Sequence[int]) -> list[np.ndarray]:
        part = [pieces[place] for place in places]
        examples = [path.example for path, _ in part]
        starts, ends = (_embeddings([(path, piece[side]) for path, piece in part]) for side in (0, 1))
        rows = probe.batcher.rows_per_pass(examples[0].length)
        per_embedding = IntegratedGradients(partial(_through, probe, examples)).attribute(
            ends,
            starts,
            n_steps=STEPS_PER_PIECE,
            method="gausslegendre",
            internal_batch_size=rows if rows < STEPS_PER_PIECE else None,
        )
        per_position = torch.cat(per_embedding, -1).detach().cpu().double().sum(-1).numpy()
        return [example.per_unit(row[: example.length]) for example, row in zip(examples, per_position, strict=True)]

    with probe.gradients():
        return probe.pooled([path.example for path, _ in pieces], run, STEPS_PER_PIECE)


def _caveats(probe: Probe, example: Example) -> list[str]:
    error = integrals(probe, [example])[0].error
    return [f"integrated-gradients missed its sum by {error:.0%}."] if error > TOLERANCE else []


INTEGRATED_GRADIENTS: Method = Method(
    MethodInfo("integrated-gradients", signed=True),
    lambda probe, examples: [each.scores for each in integrals(probe, examples)],
    cost=lambda _, example: 3.5 * FIRST_PIECES * STEPS_PER_PIECE * example.length,
    unmet=lambda traits: traits.no_gradients,
    many_passes=True,
    caveats=_caveats,
    # Each statement of an answer would need a path of its own, of some hundred passes.
    adapted=lambda _, traits, __: replace(INTEGRATED_GRADIENTS, opt_in=traits.task.generates),
)
METHODS = (INTEGRATED_GRADIENTS,)
