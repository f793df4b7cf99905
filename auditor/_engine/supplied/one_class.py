"""Recognises signed heatmaps that always explain one class, and do not say so."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from auditor._core.example import Example
from auditor._data.heatmaps import Supplied
from auditor._results.design import Doubt
from auditor._results.summary import Measurement
from auditor._util.causes import Cause

ONE_CLASS = Cause(
    "always-one-class",
    "its scores seem always to explain the class {label}, as LIME's do by default: it wins {own:.2f} where {label} "
    "is predicted, and {other:.2f} elsewhere",
    "user",
    remedy="If so, state it in a column or a key 'class'; or explain each record's predicted class",
)
_FEWEST = 5  # examples that react, on each side
_CHANCE, _CLEARLY = 0.5, 0.15


def doubts_of_one_class(
    supplied: Supplied, examples: Iterable[Example], measurements: Iterable[Measurement]
) -> Iterator[Doubt]:
    """Evidence for one class is evidence against any other, so they lose to chance wherever another is predicted."""
    unstated = [name for name, heatmaps in supplied.items() if heatmaps.signed and not heatmaps.states_classes]
    if not unstated:
        return
    predicted = {example.record.row: example.target.prediction for example in examples}
    wins: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in unstated}
    for each in measurements:
        if (each.check, each.measure) == ("erasure", "win_rate") and each.method in wins and each.value is not None:
            wins[each.method][predicted.get(each.row, "")].append(each.value)
    for name, by_class in wins.items():
        label = max(by_class, key=lambda label: _lead(by_class[label]), default="")
        own, other = by_class[label], [win for each, rates in by_class.items() if each != label for win in rates]
        if _lead(own) >= _CLEARLY and _lead([1 - win for win in other]) >= _CLEARLY:
            yield Doubt(ONE_CLASS.of(label=label, own=float(np.mean(own)), other=float(np.mean(other))), method=name)


def _lead(wins: Sequence[float]) -> float:
    """Over chance; none unless it is past three standard errors."""
    if len(wins) < _FEWEST:
        return 0
    lead = float(np.mean(wins)) - _CHANCE
    return lead if lead > 3 * np.std(wins, ddof=1) / np.sqrt(len(wins)) else 0
