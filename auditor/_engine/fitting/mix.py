"""Learns how much each signal counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from auditor._engine.fitting.lenses import FOLDS
from auditor._engine.fitting.reactions import Reaction

DECISIVE_WEIGHT, DECAY, STEPS = 0.6, 5, 60
_CLEARLY_ABOVE = 0.3  # the text's mean score, in standard deviations


@dataclass(frozen=True)
class Lesson:
    reaction: Reaction
    features: np.ndarray  # [features, units]
    attention: np.ndarray


def fit_mix(lessons: Sequence[Lesson]) -> np.ndarray:
    """Hidden words' scores should sum to the drop, up to each text's scale, and a deciding word should stand out."""
    lessons = [each for each in lessons if each.reaction.reacts]
    hidden = _tensor([each.reaction.hidden @ each.features.T for each in lessons])
    drops = _tensor([each.reaction.drops for each in lessons])
    decided = [each for each in lessons if each.reaction.decisive]
    centred = [torch.from_numpy(each.features - each.features.mean(1, keepdims=True)).float() for each in decided]
    mix = (hidden * drops[..., None]).mean((0, 1))
    mix = (0.3 * mix / mix.norm().clamp(min=1e-12)).requires_grad_()
    search = torch.optim.LBFGS([mix], max_iter=STEPS, line_search_fn="strong_wolfe")

    def shortfall(features: Tensor, sets: Sequence[np.ndarray]) -> Tensor:
        scores = mix @ features
        best = torch.stack([scores[units].max() for units in sets]) / (scores.square().mean() + 1e-12).sqrt()
        return F.softplus(_CLEARLY_ABOVE - best, beta=3).mean()

    def loss() -> Tensor:
        search.zero_grad()
        # Every other term is blind to the scale, so the decay is on the size beside the scores that it makes.
        sums = hidden @ mix
        total = DECAY * mix.square().sum() / sums.square().mean() - torch.cosine_similarity(sums, drops).mean()
        for features, each in zip(centred, decided, strict=True):
            total = total + DECISIVE_WEIGHT * shortfall(features, each.reaction.decisive) / max(len(decided), 32)
        total.backward()
        return total

    with torch.enable_grad():
        search.step(loss)
    found = mix.detach()
    # In the units of the explained number, as nearly as one scale for all texts allows.
    return (found * drops.square().mean().sqrt() / (hidden @ found).square().mean().sqrt()).double().numpy()


def held_out_correlations(lessons: Sequence[Lesson]) -> tuple[np.ndarray, np.ndarray]:
    """For each text of one fold, with the drops: of a mix that was fitted to the other folds, and of attention."""
    lessons = [each for each in lessons if each.reaction.reacts]
    mix = fit_mix([each for number, each in enumerate(lessons) if number % FOLDS])
    ours, theirs = np.array(
        [[_correlation(each, scores) for scores in (mix @ each.features, each.attention)] for each in lessons[::FOLDS]]
    ).T
    return ours, theirs


def _correlation(lesson: Lesson, scores: np.ndarray) -> float:
    """Apart from how many words were hidden, which any heatmap could tell."""
    hidden, drops = lesson.reaction.hidden, lesson.reaction.drops
    known = np.column_stack([np.ones(len(drops)), hidden.sum(1)])
    both = np.column_stack([hidden @ scores, drops])
    left = both - known @ np.linalg.lstsq(known, both)[0]
    sizes = np.linalg.norm(left, axis=0)
    return float(left[:, 0] @ left[:, 1] / sizes.prod()) if (sizes > 1e-9 * np.abs(both).max(0)).all() else 0.0


def _tensor(arrays: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.array(arrays, dtype=np.float32))
