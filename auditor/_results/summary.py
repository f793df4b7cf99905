"""Typed results: one measurement of one example, and the judged means."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import nan
from typing import Any, Literal, NamedTuple

from auditor._config.definitions import Measure
from auditor._util.causes import Cause

Verdict = Literal["pass", "fail", "inconclusive"]
Status = Literal["pass", "fail", "inconclusive", "skipped", "info"]
GAIN = "erasure.gain"  # methods are ranked by it


class Measurement(NamedTuple):
    row: int
    check: str
    method: str
    measure: str
    value: float | None
    reason: Cause | str | None = None  # why it has no value


@dataclass(frozen=True)
class Result:
    """A row of summary.parquet."""

    definition: Measure
    method: str
    threshold: float | None
    required: bool
    verdict: Status
    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0
    cause: Cause | None = None

    @property
    def check(self) -> str:
        return self.definition.check

    @property
    def measure(self) -> str:
        return self.definition.name

    @property
    def path(self) -> str:
        return self.definition.path

    @property
    def reason(self) -> str | None:
        return self.cause.with_remedy if self.cause else None

    @property
    def shortfall(self) -> float:
        """How far its estimate is on the wrong side of its threshold."""
        return self._past(self.value)

    @property
    def looks_bad(self) -> bool:
        return self.shortfall > 0

    @property
    def is_proven_bad(self) -> bool:
        return self._past(self.high if self.definition.higher_is_better else self.low) > 0

    @property
    def is_proven_good(self) -> bool:
        return self._past(self.low if self.definition.higher_is_better else self.high) <= 0

    def _past(self, figure: float | None) -> float:
        if figure is None or self.threshold is None:
            return nan
        return (self.threshold - figure) * (1 if self.definition.higher_is_better else -1)

    def is_due_to(self, cause: Cause) -> bool:
        return self.cause is not None and self.cause.code == cause.code

    def as_row(self) -> dict[str, Any]:
        columns = (
            "check",
            "method",
            "measure",
            "value",
            "low",
            "high",
            "threshold",
            "n",
            "required",
            "verdict",
            "reason",
        )
        return {column: getattr(self, column) for column in columns}


class OfSlice(NamedTuple):
    """A row of slices.parquet."""

    slice: str
    result: Result


class Summary:
    """Results in their order, each known by its measure's path and its method."""

    def __init__(self, results: Iterable[Result] = (), slices: Iterable[OfSlice] = ()) -> None:
        self.slices = list(slices)
        self._results = {(result.path, result.method): result for result in results}

    def __iter__(self) -> Iterator[Result]:
        return iter(self._results.values())

    def get(self, path: str, method: str) -> Result | None:
        return self._results.get((path, method))

    def of(self, check: str, method: str | None = None) -> list[Result]:
        return [result for result in self if result.check == check and method in (None, result.method)]

    @property
    def required(self) -> list[Result]:
        return [result for result in self if result.required]

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.required)

    def by_gain(self, without: Iterable[str]) -> list[str]:
        """The measured methods, best first."""
        gains = {each.method: each.value for each in self if each.path == GAIN and each.value is not None}
        return sorted((method for method in gains if method not in without), key=lambda method: -gains[method])

    def cause_codes(self) -> dict[str, dict[str, str]]:
        """For run.json, since the table holds only the sentence. By method and path, where undecided."""
        codes: dict[str, dict[str, str]] = {}
        for result in self:
            if result.cause and (result.verdict == "inconclusive" or result.cause.code == "baseline-version"):
                codes.setdefault(result.method, {})[result.path] = result.cause.code
        return codes


def verdict_of(results: Iterable[Result]) -> Verdict:
    """Pass only if there are results and all of them pass."""
    verdicts = {result.verdict for result in results}
    if "fail" in verdicts:
        return "fail"
    return "pass" if verdicts == {"pass"} else "inconclusive"
