"""Does saying "I don't know" on the most doubtful cases remove the errors? (Heo et al. 2018.)"""

import numpy as np

from auditor._checks.estimates import Estimates, Predictions
from auditor._config.definitions import ABSTAINING, BY_MARGIN
from auditor._data.labels import folded
from auditor._stats.abstention import answered

_SWEPT = range(0, 100, 5)
_POSITIVE_NAMES = ("1", "true", "yes", "positive", "pos", "label 1")
_TWO_CLASSES = "it needs two classes"


def positive_class(predictions: Predictions) -> int:
    """The one whose name says so, or else the rarer, which is the one that a detector looks for."""
    named = [number for number, label in enumerate(predictions.labels) if folded(label) in _POSITIVE_NAMES]
    return named[0] if len(named) == 1 else int(predictions.truths.mean() <= 0.5)


def measure(predictions: Predictions, estimates: Estimates) -> None:
    truths, logs = predictions.truths, predictions.log_probabilities
    binary = logs.shape[1] == 2
    positive = positive_class(predictions) if binary else -1
    positives = int((truths == positive).sum())
    estimates.facts["positive"] = predictions.labels[positive] if binary else None
    # For two classes this orders the cases as the distance from 0.5 does, and it does not round to 0.
    doubts = {BY_MARGIN: np.logaddexp.reduce(np.sort(logs)[:, :-1], axis=1), "": predictions.spreads}

    for rule, doubt in doubts.items():
        if doubt is None:
            continue
        sweep = {percent: answered(doubt, logs.argmax(1), truths, positive, percent) for percent in _SWEPT}
        for percent in (0, *ABSTAINING) if rule == BY_MARGIN else ABSTAINING:
            left, ending = sweep[percent], f"_at_{percent}{rule}" if percent else ""
            found = left.true_positives + left.false_negatives
            undefined = "no positive case is answered" if binary else _TWO_CLASSES
            estimates.add_share(f"abstention.error_rate{ending}", left.errors, left.cases, "")
            estimates.add_share(f"abstention.false_negatives{ending}", left.false_negatives, positives, undefined)
            estimates.add_share(f"abstention.recall{ending}", left.true_positives, found, undefined)
        points = [(left.cases / len(truths), left) for left in sweep.values()]
        estimates.curve("abstention", f"error_rate{rule}", ((x, left.errors / left.cases) for x, left in points))
        if positives:
            missed = ((x, left.false_negatives / positives) for x, left in points)
            estimates.curve("abstention", f"false_negatives{rule}", missed)
            found_at = [(x, left.true_positives, left.true_positives + left.false_negatives) for x, left in points]
            estimates.curve("abstention", f"recall{rule}", ((x, hits / of) for x, hits, of in found_at if of))
