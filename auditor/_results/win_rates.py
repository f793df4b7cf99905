"""A method's win rate on a part of the examples, such as those of one predicted class."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from auditor._results.results import Results
from auditor._stats import intervals

WIN_RATE = "erasure.win_rate"


@dataclass(frozen=True)
class WinRate:
    n: int  # the examples that react
    value: float | None = None
    low: float | None = None
    high: float | None = None


def win_rate(results: Results, method: str, rows: Iterable[int]) -> WinRate:
    rates = results.values(WIN_RATE, method)
    wins = np.array([rates[row] for row in rows if rates.get(row) is not None])
    if not len(wins):
        return WinRate(0)
    return WinRate(len(wins), float(wins.mean()), *intervals.mean_interval(wins, (0.0, 1.0), [len(wins)]))
