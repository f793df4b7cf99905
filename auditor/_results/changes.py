"""Where, along a batch's checkpoints, the measures that gate moved by more than chance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from auditor._results.judge import MIN_REACTING
from auditor._results.results import Results
from auditor._results.summary import Result
from auditor._stats import intervals

Gate = tuple[str, str]  # a measure's path, and a method


@dataclass(frozen=True)
class Gates:
    """The little that a comparison keeps of one audit. A check of the whole data has no pairs, and is left out."""

    checkpoint: str
    rows: np.ndarray  # the records audited, ascending
    means: dict[Gate, Result]
    values: dict[Gate, np.ndarray]  # for each of the rows; NaN where undefined

    @classmethod
    def of(cls, checkpoint: str, results: Results) -> "Gates":
        rows = sorted(results.examples.filter(pc.field("skipped").is_null())["row"].to_pylist())
        paired = (each for each in results.judged.required if not results.definitions.check(each.check).whole_data)
        means = {(each.path, each.method): each for each in paired}
        values = {gate: np.array([results.values(*gate).get(row) for row in rows], dtype=float) for gate in means}
        return cls(checkpoint, np.array(rows, dtype=int), means, values)


@dataclass(frozen=True)
class Change:
    since: str
    at: str
    before: Result
    after: Result
    rose: bool


def changes(audits: Sequence[Gates]) -> Iterator[Change]:
    """Each checkpoint is compared with the last at which the measure moved, so that a slow drift shows too.

    The test is a sign test on the examples that both have. All of the comparisons together hold 95%.
    """
    gates = by_method([gate for audit in audits for gate in audit.means])
    comparisons = max(1, len(gates) * (len(audits) - 1))
    anchors: dict[Gate, Gates] = {}
    for audit in audits:
        for gate in gates:
            if gate in audit.means and audit.means[gate].n >= MIN_REACTING:
                anchor = anchors.setdefault(gate, audit)
                before, after = anchor.means[gate], audit.means[gate]
                direction = _direction(anchor, audit, gate, comparisons)
                if direction * ((after.value or 0) - (before.value or 0)) > 0:
                    yield Change(anchor.checkpoint, audit.checkpoint, before, after, direction > 0)
                    anchors[gate] = audit


def by_method(gates: Sequence[Gate]) -> list[Gate]:
    """Each once, with those of one method together."""
    methods = list(dict.fromkeys(method for _, method in gates))
    return sorted(dict.fromkeys(gates), key=lambda gate: methods.index(gate[1]))


def _direction(earlier: Gates, later: Gates, gate: Gate, comparisons: int) -> int:
    _, first, second = np.intersect1d(earlier.rows, later.rows, return_indices=True)
    steps = later.values[gate][second] - earlier.values[gate][first]
    up, down = int((steps > 1e-6).sum()), int((steps < -1e-6).sum())
    low, high = intervals.share_interval(up, up + down, comparisons)
    return (low > 0.5) - (high < 0.5)
