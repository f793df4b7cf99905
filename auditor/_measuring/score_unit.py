"""A score has no log-odds, so its changes are measured against how much it varies."""

from collections.abc import Sequence
from contextlib import suppress
from math import isfinite

import numpy as np

from auditor._data.labels import label_text

_FEWEST_LABELS = 20
_FOLLOWS = 0.5  # rank correlation
_FAR_NARROWER = 0.25


def score_unit(scores: Sequence[float], labels: Sequence[object]) -> tuple[float, str | None]:
    """The unit, and a warning if it is not the scores' own spread.

    An untrained scorer reacts to its own tiny spread just as a trained one does. Only labels can tell them apart.
    """
    from scipy.stats import spearmanr  # slow to import

    # Never so small that rounding would pass for a reaction.
    own = max(float(np.std(scores)), 1e-3 * max(1.0, float(np.abs(scores).max())))
    pairs = []
    for score, label in zip(scores, labels, strict=True):
        with suppress(ValueError):
            if isfinite(value := float(label_text(label) or "")):
                pairs.append((score, value))
    if len(pairs) < _FEWEST_LABELS:
        return own, None
    scored, truths = np.array(pairs).T
    if own >= _FAR_NARROWER * truths.std() or (np.ptp(scored) and abs(spearmanr(scored, truths).statistic) >= _FOLLOWS):
        return own, None
    return float(truths.std()), (
        "The scores vary far less than the labels and do not follow them, so changes were measured against the "
        "labels' spread. Check that the model is trained; if the labels are not its own, use --label-field none."
    )
