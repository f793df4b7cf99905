"""A score has no log-odds, so its changes are measured against how much it varies."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isfinite

import numpy as np

from auditor._data.labels import label_text

_FEWEST_LABELS = 20
_FOLLOWS = 0.5  # rank correlation
_FAR_NARROWER = 0.25


def spread(scores: Sequence[float]) -> float:
    """Never so small that rounding would pass for a reaction."""
    return max(float(np.std(scores)), 1e-3 * max(1.0, float(np.abs(scores).max())))


@dataclass(frozen=True)
class Agreement:
    correlation: float  # of the ranks
    strength: float  # its size, as a share of the most that these labels allow
    narrow: bool  # the scores vary far less than the labels, and hardly follow them


def agreement(scores: Sequence[float], labels: Sequence[object], on_their_scale: bool) -> Agreement | None:
    """An untrained scorer reacts, in its own tiny spread, just as a trained one does. Only labels can tell."""
    from scipy.stats import spearmanr  # slow to import

    pairs = []
    for score, label in zip(scores, labels, strict=True):
        with suppress(ValueError):
            if isfinite(value := float(label_text(label) or "")):
                pairs.append((score, value))
    if len(pairs) < _FEWEST_LABELS:
        return None
    scored, truths = np.array(pairs).T
    if not np.ptp(truths):
        return None
    correlation = float(spearmanr(scored, truths).statistic) if np.ptp(scored) else 0.0
    strength = abs(correlation) / spearmanr(np.arange(len(truths)), np.sort(truths)).statistic
    narrow = on_their_scale and scored.std() < _FAR_NARROWER * truths.std() and strength < _FOLLOWS
    return Agreement(correlation, float(strength), bool(narrow))
