"""What a check of the whole data set works from, and where it puts what it finds. It supplies its own intervals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from auditor._config.definitions import MODEL, measure_at
from auditor._stats import intervals


@dataclass(frozen=True)
class Predictions:
    """One entry for each labelled record, in drawing order."""

    log_probabilities: np.ndarray  # [records, classes]
    truths: np.ndarray
    spreads: np.ndarray | None  # of the predicted class's probability, over the samples
    labels: Sequence[str]


@dataclass
class Estimates:
    rows: list[dict[str, Any]] = field(default_factory=list)
    curves: list[dict[str, Any]] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)

    def add(
        self,
        path: str,
        value: float | None,
        interval: intervals.Interval | None,
        n: int,
        reason: str | None = None,
        method: str = MODEL,
    ) -> None:
        measure, (low, high) = measure_at(path), interval or (None, None)
        self.rows.append(
            {"check": measure.check, "method": method, "measure": measure.name}
            | {"value": value, "low": low, "high": high, "n": n, "reason": reason}
        )

    def add_mean(self, path: str, values: np.ndarray, reason: str | None = None, method: str = MODEL) -> None:
        if not len(values):
            return self.add(path, None, None, 0, reason, method)
        bounds = measure_at(path).bounds
        assert bounds is not None
        interval = intervals.mean_interval(values, bounds, [len(values)])
        self.add(path, float(values.mean()), interval, len(values), reason, method)

    def add_share(self, path: str, part: int, whole: int, undefined: str) -> None:
        if not whole:
            return self.add(path, None, None, 0, undefined)
        self.add(path, part / whole, intervals.share_interval(part, whole), whole)

    def curve(self, check: str, series: str, points: Iterable[tuple[float, float]]) -> None:
        self.curves += [
            {"row": None, "check": check, "method": MODEL, "series": series, "x": float(x), "y": float(y)}
            for x, y in points
        ]
