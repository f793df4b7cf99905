"""The adversary for independent gates. Each stays between 0 and 1, and they are normalised only to be compared."""

import torch
from torch import Tensor

from auditor._checks.adversary import MAX_TVD, Candidate, jsd
from auditor._core.example import Example
from auditor._core.probe import Probe

STEPS = 40
_STARTS = 4
_LANDING = 4  # of every ten steps, those that only restore the output
_FIRST_STRIDE = 1.0  # in the gates' log-odds
_FURTHEST = 12


def search_gates(probe: Probe, example: Example) -> Candidate:
    """Moves away from the real heatmap along the directions that leave the score alone, and corrects any drift."""
    real = torch.from_numpy(probe.attention(example)[-1].read)
    reference, shown = probe.reference(example)[0], _heatmap(real[None])[0]
    best = Candidate(0.0, 0.0, real.mean(0).numpy(), float(reference * probe.score_spread), real)
    # A word's gates move together, as the heatmap shows only their mean.
    offsets = torch.from_numpy(probe.rng(example, "adversary").normal(0, 0.3, (_STARTS, 1, example.length)))
    with probe.gradients():
        for step in range(STEPS):
            gates = (real.logit(1e-6) + offsets.requires_grad_()).sigmoid()
            scores = _scores(probe, example, gates)
            drift, distance = (scores - reference).detach(), jsd(_heatmap(gates), shown)
            confirmed = torch.where(drift.abs() <= MAX_TVD, distance.detach(), -1)
            if confirmed[top := int(confirmed.argmax())] > best.jsd:
                found, output = gates[top].detach(), float(scores[top].detach() * probe.score_spread)
                best = Candidate(float(confirmed[top]), float(drift[top].abs()), found.mean(0).numpy(), output, found)

            slope, away = (
                torch.autograd.grad(each.sum(), offsets, retain_graph=True)[0] for each in (scores, distance)
            )
            steepness = _dot(slope, slope).clamp(min=1e-30)
            level = away - slope * _dot(away, slope) / steepness
            stride = _FIRST_STRIDE if step % 10 < 10 - _LANDING else 0
            correction = -slope * drift[:, None, None] / steepness
            move = stride * level / _largest(level).clamp(min=1e-30) + correction / _largest(correction).clamp(min=1)
            offsets = (offsets.detach() + move.nan_to_num()).clamp(-_FURTHEST, _FURTHEST)
    return best


def _scores(probe: Probe, example: Example, gates: Tensor) -> Tensor:
    def edit(rows: slice, _: int, weights: Tensor) -> Tensor:
        return gates[rows, :, None].to(weights)

    return probe.with_attention(example, len(gates), [len(probe.traits.sites) - 1], edit)[:, 0]


def _heatmap(gates: Tensor) -> Tensor:
    return gates.mean(1) / gates.mean(1).sum(-1, keepdim=True)


def _dot(one: Tensor, other: Tensor) -> Tensor:
    return (one * other).sum(-1, keepdim=True)


def _largest(values: Tensor) -> Tensor:
    return values.abs().amax(-1, keepdim=True)
