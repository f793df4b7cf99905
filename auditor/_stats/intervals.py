"""Intervals that keep their coverage, however many of the planned rounds are taken."""

from collections.abc import Sequence
from functools import lru_cache
from math import log, sqrt

import numpy as np
from scipy import special

ERROR_RATE = 0.05  # two-sided, over all the rounds of one audit
Interval = tuple[float, float]

# The saddlepoint formula can understate the exact tail by 3%. This keeps its error on the safe side.
_SADDLEPOINT_MARGIN = 0.95


def share_interval(successes: float, count: int, rounds: int = 1) -> Interval:
    """Clopper-Pearson, with the error rate divided among the rounds."""
    tail = ERROR_RATE / 2 / rounds
    failures = count - successes
    low = special.betaincinv(successes, failures + 1, tail) if successes else 0.0
    high = special.betaincinv(successes + 1, failures, 1 - tail) if failures > 1e-9 else 1.0
    return float(low), float(high)


def mean_interval(
    values: np.ndarray, bounds: Interval, rounds: Sequence[int], weights: np.ndarray | None = None
) -> Interval:
    """Gaffke's interval for the mean of bounded values, with the error rate divided among the rounds.

    It is Clopper-Pearson carried over to values between the bounds. Its coverage is checked by exact
    enumeration in the tests, and by simulation in `make validate`. Weights must average 1.
    """
    least, width = bounds[0], bounds[1] - bounds[0]
    scaled = np.clip((values - least) / width, 0, 1)
    tail = _SADDLEPOINT_MARGIN * ERROR_RATE / 2 / len(rounds)
    weights = np.ones(len(values)) if weights is None else weights
    low, high = _lower_limit(scaled, weights, tail), 1 - _lower_limit(1 - scaled, weights, tail)
    return least + width * low, least + width * high


def _lower_limit(values: np.ndarray, shares: np.ndarray, tail: float) -> float:
    """The `tail` quantile of the mean of the values and one more 0, under weights uniform on the simplex."""
    largest = float(values.max(initial=0))
    if largest == 0:
        return 0.0
    levels, places = np.unique(np.append(values / largest, 0).astype(float), return_inverse=True)
    return largest * _limit_for(levels.tobytes(), np.bincount(places, np.append(shares, 1)).tobytes(), tail)


@lru_cache(maxsize=4096)  # an audit judges most results again at each step
def _limit_for(distinct: bytes, how_often: bytes, tail: float) -> float:
    levels, counts = np.frombuffer(distinct), np.frombuffer(how_often)
    wanted = -special.ndtri(tail)
    # Each tilt is the saddlepoint of one mean, whose tail has the normal score r* (Barndorff-Nielsen).
    too_little, enough = 0.1 / sqrt(counts.sum()), 1e12
    limit = 0.0
    while enough > too_little * (1 + 1e-6):
        tilt = sqrt(too_little * enough)
        stretch = 1 + tilt * levels
        weights = counts / stretch
        mean = float(weights @ levels / weights.sum())
        lead = tilt * (levels - mean)
        root = sqrt(2 * counts @ np.log1p(lead / (1 + tilt * mean)))
        if root + log(sqrt(counts @ (lead / stretch) ** 2) / root) / root >= wanted:
            enough, limit = tilt, mean
        else:
            too_little = tilt
    return limit


def student_interval(values: np.ndarray, rounds: int = 1, weights: np.ndarray | None = None) -> Interval | None:
    """An approximation, for measures with no bounds. None where it would have no width."""
    if len(values) < 2 or np.ptp(values) == 0:
        return None
    quantile = special.stdtrit(len(values) - 1, 1 - ERROR_RATE / 2 / rounds)
    mean = np.average(values, weights=weights)
    margin = quantile * np.sqrt(np.average((values - mean) ** 2, weights=weights) / (len(values) - 1))
    return float(mean - margin), float(mean + margin)
