"""The adversary for independent gates. Each stays between 0 and 1, and they are normalised only to be compared."""

import torch
from torch import Tensor

from auditor._checks.adversary import MAX_TVD, Candidate, jsd
from auditor._core.example import Example
from auditor._core.outputs import is_score, tvd
from auditor._core.probe import Probe

STEPS = 40
_STARTS = 4
_LANDING = 4  # of every ten steps, those that only restore the output
_FIRST_STRIDE = 1.0  # in the gates' log-odds
_FURTHEST = 12


def search_gates(probe: Probe, example: Example) -> Candidate:
    """Moves away from the real heatmap along the directions that leave the output alone, and corrects any drift."""
    real, attended = torch.from_numpy(probe.attention(example)[-1].read), example.as_attended
    content, units = torch.from_numpy(attended.unit_of >= 0), torch.from_numpy(attended.unit_of[attended.content])
    reference, value, ceiling = probe.reference(example), example.target.value, max(1.0, float(real.max()))

    def per_unit(gates: Tensor) -> Tensor:
        return gates.new_zeros(len(gates), len(attended.units)).index_add(1, units, gates.mean(1)[:, content])

    def candidate(distance: float, change: float, gates: Tensor, logits: Tensor) -> Candidate:
        output = value(logits) * probe.score_spread if is_score(logits) else value(logits).sigmoid()
        return Candidate(distance, change, per_unit(gates[None])[0].numpy(), float(output), gates)

    shown, best = _normalised(per_unit(real[None]))[0], candidate(0.0, 0.0, real, reference)
    # A word's gates move together, as the heatmap shows only their mean.
    offsets = torch.from_numpy(probe.rng(example, "adversary").normal(0, 0.3, (_STARTS, 1, attended.length)))
    with probe.gradients():
        for step in range(STEPS):
            moved = ((real / ceiling).logit(1e-6) + offsets.requires_grad_()).sigmoid() * ceiling
            gates = torch.where(content, moved, real)
            logits = _logits(probe, example, gates)
            scores, distance = value(logits), jsd(_normalised(per_unit(gates)), shown)
            drift = (scores - value(reference)).detach()
            change = tvd(*map(example.target.from_boundary, (logits.detach(), reference)))
            confirmed = torch.where(change <= MAX_TVD, distance.detach(), -1)
            if confirmed[top := int(confirmed.argmax())] > best.jsd:
                best = candidate(float(confirmed[top]), float(change[top]), gates[top].detach(), logits[top].detach())

            slope, away = (_slope(each.sum(), offsets) for each in (scores, distance))
            steepness = _dot(slope, slope).clamp(min=1e-30)
            level = away - slope * _dot(away, slope) / steepness
            stride = _FIRST_STRIDE if step % 10 < 10 - _LANDING else 0
            correction = -slope * drift[:, None, None] / steepness
            move = stride * level / _largest(level).clamp(min=1e-30) + correction / _largest(correction).clamp(min=1)
            offsets = (offsets.detach() + move.nan_to_num()).clamp(-_FURTHEST, _FURTHEST)
    return best


def _logits(probe: Probe, example: Example, gates: Tensor) -> Tensor:
    def edit(rows: slice, _: int, weights: Tensor) -> Tensor:
        heads = torch.tensor(example.target.heads or range(weights.shape[1]), device=weights.device)
        return weights.index_copy(1, heads, gates[rows, :, None].to(weights))

    return probe.with_attention(example, len(gates), [len(probe.traits.sites) - 1], edit)


def _slope(total: Tensor, offsets: Tensor) -> Tensor:
    if not total.requires_grad:  # the gates never reach the output
        return torch.zeros_like(offsets)
    return torch.autograd.grad(total, offsets, retain_graph=True, materialize_grads=True)[0]


def _normalised(heatmaps: Tensor) -> Tensor:
    return heatmaps / heatmaps.sum(-1, keepdim=True)


def _dot(one: Tensor, other: Tensor) -> Tensor:
    return (one * other).sum(-1, keepdim=True)


def _largest(values: Tensor) -> Tensor:
    return values.abs().amax(-1, keepdim=True)
