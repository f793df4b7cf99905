"""Accounts for the time and the model's work, stage by stage, and ends a stage that runs past the time limit."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from time import perf_counter

from auditor._core.billing import Bill
from auditor._core.probe import Probe
from auditor._util.progress import Progress

_EARLY_SHARE = 0.25


class OutOfTime(Exception):
    pass


class Meter:
    def __init__(self, probe: Probe, progress: Progress, began: float, time_limit: float | None) -> None:
        """Times are on the clock of `perf_counter`. All that came since `began` was loading."""
        self._probe, self.progress = probe, progress
        now = perf_counter()
        self.stages: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(int), load={"seconds": now - began})
        self.bills: dict[str, list[Bill]] = {}  # by method
        self.plain: Bill | None = None  # of the prediction alone
        self.deadline = began + (time_limit or math.inf)
        self.early_deadline = now + (self.deadline - now) * _EARLY_SHARE  # for the work ahead of the first round

    def lift_early_deadline(self) -> None:
        """For such work that has waited until all else was done."""
        self.early_deadline = self.deadline

    @contextmanager
    def stage(self, name: str, cost: float = 0) -> Iterator[None]:
        """The bar moves by `cost` over the stage, in step with the model's work."""
        left = cost

        def advance(tokens: float) -> None:
            nonlocal left
            if perf_counter() > self.deadline:
                raise OutOfTime
            self.progress.advance(min(tokens, left))
            left -= min(tokens, left)

        before, began = asdict(self._probe.usage), perf_counter()
        self._probe.on_work = advance if cost else lambda tokens: None
        yield
        self.progress.advance(left)
        self.stages[name]["seconds"] += perf_counter() - began
        for key, value in asdict(self._probe.usage).items():
            self.stages[name][key] += value - before[key]
