"""The rules that turn measurements into a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from auditor._catalog import GATING_CHECKS, Measure


@dataclass(frozen=True)
class Policy:
    require: tuple[str, ...] = ("attention",)
    checks: tuple[str, ...] = GATING_CHECKS
    thresholds: Mapping[str, float] = field(default_factory=dict)  # by "check.measure"; over the defaults

    def threshold(self, measure: Measure) -> float | None:
        return self.thresholds.get(measure.path, measure.threshold)

    def gates(self, measure: Measure, method: str) -> bool:
        return method in self.require and measure.check in self.checks and self.threshold(measure) is not None

    def as_json(self) -> dict[str, Any]:
        return {"require": list(self.require), "checks": list(self.checks), "thresholds": {**self.thresholds}}
