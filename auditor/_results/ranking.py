"""Ranks a batch's checkpoints: those that passed, then the more accurate, then the more faithful.

One goes ahead of another only where a test shows the difference, at 95% over all the pairs. The rest are tied.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from auditor._results.accuracy import Accuracy
from auditor._results.changes import Gates
from auditor._results.judge import MIN_REACTING
from auditor._results.summary import Verdict
from auditor._stats import intervals

_BEST_FIRST = ("pass", "inconclusive", "fail")


@dataclass(frozen=True, eq=False)
class Contender:
    name: str
    verdict: Verdict
    accuracy: Accuracy | None
    gates: Gates


Group = list[Contender]
Beats = Callable[[Contender, Contender], bool]


class Ranking:
    def __init__(self, contenders: Sequence[Contender]) -> None:
        pairs = max(1, len(contenders) * (len(contenders) - 1) // 2)
        self.is_more_accurate: Beats = cache(lambda one, other: _more_accurate(one.accuracy, other.accuracy, pairs))
        self.is_more_faithful: Beats = cache(lambda one, other: _more_faithful(one.gates, other.gates, pairs))
        self.contenders = sorted(
            contenders,
            key=lambda each: (-(each.accuracy.value if each.accuracy else 0), _BEST_FIRST.index(each.verdict)),
        )
        self.passed = [each for each in self.contenders if each.verdict == "pass"]
        self.groups: list[Group] = [  # best first
            tied
            for tier in (self.passed, [each for each in self.contenders if each.verdict != "pass"])
            for alike in _layers(tier, self.is_more_accurate)
            for tied in _layers(alike, self.is_more_faithful)
        ]

    @property
    def places(self) -> dict[str, tuple[int, bool]]:
        """By name, best first: the rank, and whether it is shared."""
        places: dict[str, tuple[int, bool]] = {}
        for group in self.groups:
            places |= dict.fromkeys((each.name for each in group), (len(places) + 1, len(group) > 1))
        return places


def unbeaten(group: Group, beats: Beats) -> Group:
    """All of them, if they beat one another in a circle."""
    return [each for each in group if not any(beats(other, each) for other in group)] or group


def _layers(group: Group, beats: Beats) -> list[Group]:
    layers = []
    while group:
        layers.append(unbeaten(group, beats))
        group = [each for each in group if each not in layers[-1]]
    return layers


def _more_accurate(one: Accuracy | None, other: Accuracy | None, pairs: int) -> bool:
    if one is None or other is None or one.name != other.name:
        return one is not None and other is None
    if one.rows is None or one.right is None or other.rows is None or other.right is None:
        return one.low > other.high
    return one.value > other.value and _lead(one.rows, one.right, other.rows, other.right, pairs) > 0


def _more_faithful(one: Gates, other: Gates, pairs: int) -> bool:
    """Better on some measure that gates, and worse on none. One that could hardly be measured has shown nothing."""
    if _is_measured(one) != _is_measured(other):
        return _is_measured(one)
    shared = [gate for gate in one.means if gate in other.means]
    leads = {
        _lead(one.rows, one.values[gate], other.rows, other.values[gate], pairs * len(shared))
        * (1 if one.means[gate].definition.higher_is_better else -1)
        for gate in shared
    }
    return 1 in leads and -1 not in leads


def _is_measured(gates: Gates) -> bool:
    return any(result.n >= MIN_REACTING for result in gates.means.values())


def _lead(rows: np.ndarray, values: np.ndarray, other_rows: np.ndarray, others: np.ndarray, comparisons: int) -> int:
    """A sign test on the records that both have: 1 if the first is higher, -1 if it is lower, and else 0."""
    if not np.array_equal(rows, other_rows):
        _, first, second = np.intersect1d(rows, other_rows, return_indices=True)
        values, others = values[first], others[second]
    steps = values.astype(float) - others
    up, down = int((steps > 1e-6).sum()), int((steps < -1e-6).sum())
    low, high = intervals.share_interval(up, up + down, comparisons)
    return (low > 0.5) - (high < 0.5)
