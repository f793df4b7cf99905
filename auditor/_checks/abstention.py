"""Does saying "I don't know" on the most doubtful cases remove the errors? (Heo et al. 2018.)"""

from collections.abc import Sequence

import numpy as np

from auditor._checks.labelled import Predictions, on_predictions
from auditor._config.definitions import MODEL, CheckInfo, Measure
from auditor._core.audit import Audit
from auditor._core.resampler import no_samples
from auditor._data.labels import folded
from auditor._stats.abstention import answered
from auditor._util.causes import Cause

ABSTAINING = (10, 20, 30)  # of the cases
_BY_SPREAD, _BY_MARGIN = "", "_by_margin"  # they end the measures' names
_SHARES = {
    "error_rate": "Wrong, of the cases answered",
    "false_negatives": "Missed, of all the positive cases",
    "recall": "Found, of the positive cases answered",
}
_ENDINGS = {"": ""} | {
    f"_at_{percent}{rule}": f", abstaining on {percent}% by {doubt}"
    for rule, doubt in ((_BY_SPREAD, "spread"), (_BY_MARGIN, "margin"))
    for percent in ABSTAINING
}
INFO = CheckInfo(
    "abstention",
    "Does abstaining on the doubtful cases remove the errors?",
    tuple(
        Measure(name + ending, title + when, higher_is_better=name == "recall")
        for ending, when in _ENDINGS.items()
        for name, title in _SHARES.items()
    ),
    about="model",
    whole_data=True,
)
_SWEPT = range(0, 100, 5)
_POSITIVE_NAMES = ("1", "true", "yes", "positive", "pos", "label 1")
_ONE_SAMPLE = Cause("one-sample", "one sample has no spread", "user")


def _positive_class(labels: Sequence[str], truths: np.ndarray) -> int:
    """The one whose name says so, or else the rarer, which is the one that a detector looks for."""
    named = [number for number, label in enumerate(labels) if folded(label) in _POSITIVE_NAMES]
    return named[0] if len(named) == 1 else int(truths.mean() <= 0.5)


def _measure(audit: Audit, predictions: Predictions) -> None:
    findings, labels = audit.findings, audit.traits.task.labels
    truths, logs = predictions.truths, predictions.log_probabilities
    binary = len(labels) == 2
    positive = _positive_class(labels, truths) if binary else -1
    positives = int((truths == positive).sum())
    findings.facts[INFO.name] = {"positive": labels[positive] if binary else None}
    # For two classes this orders the cases as the distance from 0.5 does, and it does not round to 0.
    doubts = {_BY_MARGIN: np.logaddexp.reduce(np.sort(logs)[:, :-1], axis=1)}
    if predictions.spreads is None:
        findings.skipped[INFO.name][MODEL] = _ONE_SAMPLE if audit.resampler else no_samples(audit.settings)
    else:
        doubts[_BY_SPREAD] = predictions.spreads
    undefined = "no positive case is answered" if binary else "it needs two classes"
    for rule, doubt in doubts.items():
        sweep = {percent: answered(doubt, logs.argmax(1), truths, positive, percent) for percent in _SWEPT}
        fractions = {
            "error_rate": {at: (left.errors, left.cases) for at, left in sweep.items()},
            "false_negatives": {at: (left.false_negatives, positives) for at, left in sweep.items()},
            "recall": {
                at: (left.true_positives, left.true_positives + left.false_negatives) for at, left in sweep.items()
            },
        }
        for name, by_percent in fractions.items():
            for percent in (0, *ABSTAINING) if rule == _BY_MARGIN else ABSTAINING:
                findings.estimate_share(
                    INFO, f"{name}_at_{percent}{rule}" if percent else name, *by_percent[percent], undefined
                )
            points = [
                (sweep[at].cases / len(truths), part / whole) for at, (part, whole) in by_percent.items() if whole
            ]
            findings.curve(None, INFO, MODEL, name + rule, (x for x, _ in points), (y for _, y in points))


CHECK = on_predictions(INFO, _measure)
