"""What a check consists of, and where it puts what it finds."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from typing import Any

import numpy as np

from auditor._core.model import Example, Traits
from auditor._core.probe import Probe


@dataclass(frozen=True)
class Explained:
    """An example with the scores of each method that ran on it."""

    example: Example
    scores: Mapping[str, np.ndarray]
    signed: Collection[str] = ()  # the methods whose scores claim a direction


@dataclass
class Findings:
    """Rows of the report's tables."""

    measurements: list[dict[str, Any]] = field(default_factory=list)
    attributions: list[dict[str, Any]] = field(default_factory=list)
    curves: list[dict[str, Any]] = field(default_factory=list)

    def measure(
        self,
        example: Example,
        check: str,
        method: str,
        values: Mapping[str, Any],
        undefined: str = "undefined",
    ) -> None:
        """A value of None or NaN is stored as null, with the reason `undefined`."""
        for name, value in values.items():
            defined = value is not None and bool(np.isfinite(value))
            self.measurements.append(
                {"row": example.record.row, "check": check, "method": method, "measure": name}
                | {"value": float(value) if defined else None, "reason": None if defined else undefined}
            )

    def heatmap(self, example: Example, method: str, scores: np.ndarray, spreads: np.ndarray | None = None) -> None:
        spreads = np.full(len(scores), np.nan) if spreads is None else spreads
        self.attributions += [
            {"row": example.record.row, "method": method, "unit": number, **vars(unit)}
            | {"score": score if isfinite(score) else None, "spread": spread if isfinite(spread) else None}
            for number, (unit, score, spread) in enumerate(
                zip(example.units, scores.tolist(), spreads.tolist(), strict=True)
            )
        ]

    def curve(
        self, example: Example, check: str, method: str, series: str, xs: Iterable[float], ys: Iterable[float]
    ) -> None:
        self.curves += [
            {
                "row": example.record.row,
                "check": check,
                "method": method,
                "series": series,
                "x": float(x),
                "y": float(y),
            }
            for x, y in zip(xs, ys, strict=True)
        ]


@dataclass(frozen=True)
class Check:
    name: str
    measure: Callable[[Probe, Sequence[Explained], Sequence[str], Findings], None]  # on the named methods
    cost: Callable[[Traits, Example, Sequence[str]], float]  # in tokens through the model
    unmet: Callable[[Traits], str | None] = lambda traits: None  # why it cannot run on a model
    most_examples: Callable[[Traits], int | None] = lambda traits: None
