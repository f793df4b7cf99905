"""Finds the attention furthest from the real one that leaves one example's prediction as it is.

A candidate gives each head a distribution over the words. Special tokens keep their weights, since
they are not in the heatmap. Only candidates that a forward pass confirms are counted.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import entr, expit, logit
from torch import Tensor

from auditor._core.example import Example
from auditor._core.outputs import is_score, tvd
from auditor._core.probe import Probe, RowEdit

MAX_TVD = 0.01
STEPS = 25
POOLED_STEPS = 100
_AIM = MAX_TVD * 0.998  # inside the limit, so that rounding cannot push a candidate over it
_PENALTY = 500
_TRIED = 16


@dataclass(frozen=True)
class Candidate:
    jsd: float
    tvd: float
    heatmap: np.ndarray  # per unit, with the real heatmap's total
    output: float  # the target's probability under it, or the score
    weights: Tensor  # [heads, words]


def jsd(one: Tensor, other: Tensor) -> Tensor:
    def entropy(weights: Tensor) -> Tensor:
        return -(weights * weights.clamp(min=1e-30).log()).sum(-1)  # the clamp keeps the gradient finite at 0

    return (entropy((one + other) / 2) - (entropy(one) + entropy(other)) / 2).clamp(min=0)


class Adversary:
    def __init__(self, probe: Probe, example: Example) -> None:
        self.probe, self.example = probe, example
        self.site = len(probe.traits.sites) - 1
        self.pooled = probe.traits.sites[-1].pooled
        self.reference = probe.reference(example)
        self.content = torch.from_numpy(example.content)
        self.units = torch.from_numpy(example.unit_of[example.content])
        weights = torch.from_numpy(probe.attention(example)[-1].read)[:, self.content]
        self.head_mass = weights.sum(-1, keepdim=True)
        self.real = (weights + 1e-30) / (weights + 1e-30).sum(-1, keepdim=True)
        self.shown = self._heatmap(self.real[None])[0]
        self.best = self._candidate(0.0, self.real, self.reference)

    def find(self) -> tuple[Candidate, bool]:
        """The best candidate, and whether it is known to be the optimum."""
        corners = self._on_single_words()
        # All the weight on the least attended word is the furthest that any weighting can be.
        if self._try(corners)[0][0] <= MAX_TVD:
            return self.best, True
        slopes = self._slopes()
        vertices = self._vertices(slopes.sum(0).numpy())
        distances, shifts = self._try(vertices)
        if self._is_linear(slopes, vertices, shifts) and distances[0] <= MAX_TVD:
            return self.best, True
        self._search(torch.cat([vertices[:3], corners[:1]]) if self.pooled else vertices[:1])
        return self.best, False

    def edit_to(self, candidates: Tensor) -> RowEdit:
        def edit(rows: slice, _: int, weights: Tensor) -> Tensor:
            content = self.content.to(weights.device)
            queries = range(weights.shape[2]) if self.pooled else sorted(set(self.example.target.positions))
            read = torch.tensor(queries, device=weights.device)
            heads = torch.tensor(self.example.target.heads or range(weights.shape[1]), device=weights.device)
            own = weights.index_select(1, heads)
            real = own.index_select(2, read)
            words = real[..., content].sum(-1, keepdim=True) * candidates[rows, :, None].to(weights.dtype).to(
                weights.device
            )
            return weights.index_copy(1, heads, own.index_copy(2, read, real.index_copy(3, content, words)))

        return edit

    def _logits(self, candidates: Tensor) -> Tensor:
        return self.probe.with_attention(self.example, len(candidates), [self.site], self.edit_to(candidates))

    def _tvd(self, logits: Tensor) -> Tensor:
        return tvd(*map(self.example.target.from_boundary, (logits, self.reference)))

    def _heatmap(self, candidates: Tensor) -> Tensor:
        per_token = (candidates * self.head_mass).sum(1) / self.head_mass.sum()
        return per_token.new_zeros(len(candidates), len(self.example.units)).index_add(1, self.units, per_token)

    def _candidate(self, distance: float, weights: Tensor, logits: Tensor) -> Candidate:
        target = self.example.target.value(logits)
        output = target * self.probe.score_spread if is_score(logits) else target.sigmoid()
        scaled = (self._heatmap(weights[None])[0] * self.head_mass.mean()).numpy()
        return Candidate(distance, float(self._tvd(logits)), scaled, float(output), weights)

    def _keep_best(self, candidates: Tensor, logits: Tensor) -> None:
        distances = torch.where(self._tvd(logits) <= MAX_TVD, jsd(self._heatmap(candidates), self.shown), -1)
        top = int(distances.argmax())
        if distances[top] > self.best.jsd:
            self.best = self._candidate(float(distances[top]), candidates[top], logits[top])

    def _try(self, candidates: Tensor) -> tuple[np.ndarray, np.ndarray]:
        logits = self._logits(candidates)
        self._keep_best(candidates, logits)
        effect = self.probe.effect(self.example, logits)
        return effect.tvd, effect.shift

    def _for_all_heads(self, distributions: Tensor) -> Tensor:
        return distributions[:, None].expand(-1, len(self.real), -1)

    def _on_single_words(self) -> Tensor:
        tokens = self.shown[self.units].argsort(stable=True)[: _TRIED if self.probe.traits.resumes else 4]
        return self._for_all_heads(torch.nn.functional.one_hot(tokens, len(self.units)).double())

    def _slopes(self) -> Tensor:
        """Of the target's log-odds in each head's weights, measured from the real ones."""
        with self.probe.gradients():
            real = self.real[None].clone().requires_grad_()
            target = self.example.target.value(self._logits(real)).sum()
            slopes = (
                torch.autograd.grad(target, real, materialize_grads=True)[0][0]
                if target.requires_grad
                else torch.zeros_like(self.real)
            )
        return slopes - (slopes * self.real).sum(-1, keepdim=True)

    def _allowed_shifts(self) -> tuple[float, float]:
        if is_score(self.reference):
            return -_AIM, _AIM
        before = float(self.example.target.value(self.reference))
        low, high = logit(np.clip([expit(before) - _AIM, expit(before) + _AIM], 0, 1)) - before
        return low, high

    def _vertices(self, shifts: np.ndarray) -> Tensor:
        """The best corners of the feasible set, were the log-odds linear in the weights.

        JSD is convex, so its maximum is at a corner: one word, or two mixed to reach the limit exactly.
        """
        low, high = self._allowed_shifts()
        alone = np.flatnonzero((shifts >= low) & (shifts <= high))
        firsts, seconds, shares = [alone], [alone], [np.ones(len(alone))]
        for limit in (low, high):
            above, below = np.nonzero((shifts[:, None] > limit) & (shifts < limit))
            firsts.append(above)
            seconds.append(below)
            shares.append((limit - shifts[below]) / (shifts[above] - shifts[below]))
        first, second, share = np.concatenate(firsts), np.concatenate(seconds), np.concatenate(shares)
        if not len(first):  # the slopes are not finite
            return self.real[None]

        units = self.units.numpy()
        real = self.shown.numpy()[units]
        in_first = np.where(units[first] == units[second], 1, share)
        gain = _jsd_term(real[first], in_first) + _jsd_term(real[second], 1 - in_first)
        top = np.argsort(-gain, kind="stable")[: _TRIED if self.probe.traits.resumes else 4]
        mixes = np.zeros((len(top), len(units)))
        mixes[np.arange(len(top)), first[top]] += share[top]
        mixes[np.arange(len(top)), second[top]] += 1 - share[top]
        return self._for_all_heads(torch.from_numpy(mixes))

    def _is_linear(self, slopes: Tensor, vertices: Tensor, shifts: np.ndarray) -> bool:
        if not self.pooled or len(self.real) > 1 or len(self.reference) > 2:
            return False
        mixes = self.probe.rng(self.example, "linearity").dirichlet(np.full(len(self.units), 0.2), 4)
        others = self._for_all_heads(torch.from_numpy(mixes))
        expected = (torch.cat([vertices, others]) * slopes).sum((1, 2)).numpy()
        found = np.concatenate([shifts, self._try(others)[1]])
        return bool(np.allclose(found, expected, rtol=0, atol=1e-4 * max(1.0, float(slopes.abs().max()))))

    def _search(self, seeds: Tensor) -> None:
        noise = torch.from_numpy(self.probe.rng(self.example, "adversary").normal(0, 0.5, self.real.shape))
        starts = torch.cat([(0.95 * seeds + 0.05 * self.real).log(), (self.real.clamp(min=1e-4).log() + noise)[None]])
        scores = starts.clamp(min=-12).requires_grad_()
        optimiser = torch.optim.Adam([scores], lr=0.3 if self.pooled else 0.5)
        with self.probe.gradients():
            for _ in range(POOLED_STEPS if self.pooled and not self.probe.traits.layers else STEPS):
                candidates = scores.softmax(-1)
                logits = self._logits(candidates)
                self._keep_best(candidates.detach(), logits.detach())
                excess = (self._tvd(logits) - 0.9 * MAX_TVD).relu()
                loss = (_PENALTY * excess - jsd(self._heatmap(candidates), self.shown)).sum()
                (slope,) = torch.autograd.grad(loss, scores)
                # Unit length, or one step over the limit would stall Adam for the rest of so short a search.
                scores.grad = torch.nn.functional.normalize(slope.nan_to_num().flatten(1), eps=1e-30).view_as(slope)
                optimiser.step()


def _jsd_term(real: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """What giving a unit this weight, rather than none, adds to the JSD."""
    return entr((real + weight) / 2) - entr(weight) / 2 - entr(real / 2)
