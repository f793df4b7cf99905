"""A score has no log-odds, so its changes are measured against how much it varies."""

from collections.abc import Sequence
from contextlib import suppress
from math import isfinite

import numpy as np

from auditor._data.labels import label_text

UNTRAINED = (
    "the scorer looks untrained: its scores vary far less than the labels, and do not follow them. "
    "If those are not its labels, use --label-field none"
)
_FEWEST_LABELS = 20
_FOLLOWS = 0.5  # rank correlation
_FAR_NARROWER = 0.25


def spread(scores: Sequence[float]) -> float:
    """Never so small that rounding would pass for a reaction."""
    return max(float(np.std(scores)), 1e-3 * max(1.0, float(np.abs(scores).max())))


def looks_untrained(scores: Sequence[float], labels: Sequence[object]) -> bool:
    """An untrained scorer reacts, in its own tiny spread, just as a trained one does. Only labels can tell."""
    from scipy.stats import spearmanr  # slow to import

    pairs = []
    for score, label in zip(scores, labels, strict=True):
        with suppress(ValueError):
            if isfinite(value := float(label_text(label) or "")):
                pairs.append((score, value))
    if len(pairs) < _FEWEST_LABELS:
        return False
    scored, truths = np.array(pairs).T
    if scored.std() >= _FAR_NARROWER * truths.std():
        return False
    return not np.ptp(scored) or abs(spearmanr(scored, truths).statistic) < _FOLLOWS
