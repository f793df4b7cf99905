"""Where methods and checks put what they find."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from auditor._config.definitions import MODEL, CheckInfo, Measure
from auditor._core.example import Example
from auditor._core.skill import Skill
from auditor._results.design import Estimate
from auditor._results.summary import Measurement
from auditor._stats import intervals
from auditor._util.causes import Cause

COARSE = 16  # an output that takes no more values than this
_UNDEFINED = Cause("undefined", "undefined")


class Miss(NamedTuple):
    """Units that decide a prediction, and that a method's heatmap does not show."""

    example: Example
    method: str
    units: list[int]


@dataclass
class Findings:
    by_row: dict[int, list[Measurement]] = field(default_factory=dict)
    estimates: list[Estimate] = field(default_factory=list)
    skipped: dict[str, dict[str, Cause]] = field(default_factory=lambda: defaultdict(dict))  # by check and method
    attributions: list[dict[str, Any]] = field(default_factory=list)  # rows of that table
    curves: list[dict[str, Any]] = field(default_factory=list)  # likewise
    scored: list[tuple[str, bool]] = field(default_factory=list)  # each heatmap's method, and whether it is finite
    tables: dict[str, pa.Table] = field(default_factory=dict)  # further files for the report
    facts: dict[str, Any] = field(default_factory=dict)  # for run.json, under the check's name
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    misses: list[Miss] = field(default_factory=list)
    cases: list[tuple[str, dict[str, Any]]] = field(default_factory=list)  # rows of a check's own table, by its name
    witnesses: list[dict[str, Any]] = field(default_factory=list)  # rows of that table, about the model itself
    outputs: set[float] = field(default_factory=set)  # values that the explained number took; only the first few
    uncompared: list[str] = field(default_factory=list)  # see `Design`
    skill: Skill | None = None  # from a check that knows better than the task how well the model does
    _rows: list[int] = field(default_factory=list)  # of the measurements, in the order that they were taken

    @property
    def measurements(self) -> Iterable[Measurement]:
        return chain.from_iterable(self.by_row.values())

    def measure(
        self,
        example: Example,
        check: CheckInfo,
        method: str,
        values: Mapping[str, Any],
        undefined: Cause | str | None = None,
    ) -> None:
        """A value of None or NaN is stored as null, with the reason `undefined`."""
        row = example.record.row
        for name, value in values.items():
            found = (float(value), None) if value is not None and isfinite(value) else (None, undefined or _UNDEFINED)
            self.by_row.setdefault(row, []).append(Measurement(row, check.name, method, name, *found))
            self._rows.append(row)

    def add_mean_of(self, parts: Sequence["Findings"]) -> None:
        """Each part is of one target of its records. Those of a record are not independent, so it gets their mean."""
        taken: dict[tuple[int, str, str, str], list[Measurement]] = defaultdict(list)
        drawn: set[tuple[Any, ...]] = set()
        for number, part in enumerate(parts, 1):
            for each in part.measurements:
                taken[each[:4]].append(each)
            self.attributions += [each | {"target": number} for each in part.attributions]
            self.curves += [each for each in part.curves if _curve_of(each) not in drawn]
            drawn.update(map(_curve_of, part.curves))
            self.scored += part.scored
            self.misses += part.misses
            self.cases += part.cases
            self.see_outputs(np.array(list(part.outputs)))
        for first, *others in taken.values():
            values = [each.value for each in (first, *others) if each.value is not None]
            mean = first._replace(value=float(np.mean(values)), reason=None) if values else first
            self.by_row.setdefault(first.row, []).append(mean)
            self._rows.append(first.row)

    def see_outputs(self, values: np.ndarray) -> None:
        if len(self.outputs) <= COARSE:
            self.outputs.update(np.unique(values.round(5)).tolist())

    def found(self, example: Example, measure: Measure, method: str) -> Measurement:
        wanted = (measure.check, method, measure.name)
        return next(each for each in self.by_row[example.record.row] if each[1:4] == wanted)

    def heatmap(self, example: Example, method: str, scores: np.ndarray, spreads: np.ndarray | None = None) -> None:
        spreads = np.full(len(scores), np.nan) if spreads is None else spreads
        cells = zip(example.units, scores.tolist(), spreads.tolist(), strict=True)
        self.attributions += [
            {"row": example.record.row, "method": method, "unit": number, **vars(unit)}
            | {"score": score if isfinite(score) else None, "spread": spread if isfinite(spread) else None}
            for number, (unit, score, spread) in enumerate(cells)
        ]

    def curve(
        self,
        example: Example | None,
        check: CheckInfo,
        method: str,
        series: str,
        xs: Iterable[float],
        ys: Iterable[float],
    ) -> None:
        """With no example, it is of the data as a whole."""
        key = {"row": example and example.record.row, "check": check.name, "method": method, "series": series}
        self.curves += [key | {"x": float(x), "y": float(y)} for x, y in zip(xs, ys, strict=True)]

    def estimate(
        self,
        check: CheckInfo,
        measure: str,
        value: float | None,
        interval: intervals.Interval | None,
        n: int,
        reason: str | None = None,
        method: str = MODEL,
    ) -> None:
        low, high = interval or (None, None)
        self.estimates.append(Estimate(check.name, method, measure, value, low, high, n, reason))

    def estimate_mean(
        self, check: CheckInfo, measure: str, values: np.ndarray, reason: str | None = None, method: str = MODEL
    ) -> None:
        if not len(values):
            return self.estimate(check, measure, None, None, 0, reason, method)
        bounds = next(each.bounds for each in check.measures if each.name == measure)
        interval = (
            intervals.mean_interval(values, bounds, [len(values)]) if bounds else intervals.student_interval(values)
        )
        self.estimate(check, measure, float(values.mean()), interval, len(values), reason, method)

    def estimate_share(self, check: CheckInfo, measure: str, part: int, whole: int, undefined: str) -> None:
        if not whole:
            return self.estimate(check, measure, None, None, 0, undefined)
        self.estimate(check, measure, part / whole, intervals.share_interval(part, whole), whole)

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        """An example is measured whole or not at all."""
        lists: tuple[list[Any], ...] = (self.attributions, self.curves, self.scored, self.misses, self.cases)
        measurements, sizes = len(self._rows), [len(rows) for rows in lists]
        try:
            yield
        except Exception:
            for rows, size in zip(lists, sizes, strict=True):
                del rows[size:]
            while len(self._rows) > measurements:
                self.by_row[row := self._rows.pop()].pop()
                if not self.by_row[row]:
                    del self.by_row[row]
            raise


def _curve_of(point: Mapping[str, Any]) -> tuple[Any, ...]:
    return point["row"], point["check"], point["method"], point["series"]
