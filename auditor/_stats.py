"""Intervals that keep their coverage, however many of the planned looks are taken."""

from collections.abc import Sequence

import numpy as np
from scipy import special

ERROR_RATE = 0.05  # two-sided, over all the looks of one audit
Interval = tuple[float, float]

# The bets are sized for these standard deviations of a variable in [0, 1]. Any choice is valid.
_PLAUSIBLE_SPREADS = np.array([0.2, 0.3, 0.4])
_LARGEST_STAKE = 0.95


def share_interval(successes: int, count: int, looks: int = 1) -> Interval:
    """Clopper-Pearson, with the error rate divided among the looks."""
    tail = ERROR_RATE / 2 / looks
    failures = count - successes
    low = special.betaincinv(successes, failures + 1, tail) if successes else 0.0
    high = special.betaincinv(successes + 1, failures, 1 - tail) if failures else 1.0
    return float(low), float(high)


def betting_interval(values: np.ndarray, bounds: Interval, looks: Sequence[int]) -> Interval:
    """For the mean of bounded values (Waudby-Smith and Ramdas).

    The capital is a mixture of constant bets. That is a martingale, so by Ville's inequality one
    error rate covers every look, and it does not depend on the order of the values.
    """
    least, width = bounds[0], bounds[1] - bounds[0]
    levels, counts = np.unique(np.clip((values - least) / width, 0, 1), return_counts=True)
    sizes = np.asarray(looks, dtype=float)[:, None]
    bets = (np.sqrt(2 * np.log(2 / ERROR_RATE) / sizes) / _PLAUSIBLE_SPREADS).ravel()
    low = _lowest_credible_mean(levels, counts, bets)
    high = 1 - _lowest_credible_mean(1 - levels, counts, bets)
    return least + width * low, least + width * high


def _lowest_credible_mean(levels: np.ndarray, counts: np.ndarray, bets: np.ndarray) -> float:
    enough = np.log(len(bets) * 2 / ERROR_RATE)
    refuted, credible = 0.0, float(np.average(levels, weights=counts))
    while credible - refuted > 1e-7:
        mean = (refuted + credible) / 2
        stakes = np.minimum(bets, _LARGEST_STAKE / mean)
        capital = np.logaddexp.reduce(np.log1p(np.outer(stakes, levels - mean)) @ counts)
        refuted, credible = (mean, credible) if capital >= enough else (refuted, mean)
    return refuted


def student_interval(values: np.ndarray, looks: int = 1) -> Interval | None:
    """An approximation, for measures with no bounds. None where it would have no width."""
    if len(values) < 2 or np.ptp(values) == 0:
        return None
    quantile = special.stdtrit(len(values) - 1, 1 - ERROR_RATE / 2 / looks)
    margin = quantile * values.std(ddof=1) / np.sqrt(len(values))
    return float(values.mean() - margin), float(values.mean() + margin)
