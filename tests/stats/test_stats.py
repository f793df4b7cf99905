"""The intervals, against SciPy, exact recursions and exact coverage."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from auditor._stats.intervals import mean_interval, share_interval, student_interval

UNIT = (0.0, 1.0)
samples = st.lists(st.floats(0, 1), min_size=1, max_size=40).map(np.array)


def exact_tail(values, limit):
    """P(the mean of the values and a 0, under flat Dirichlet weights, is at most `limit`).

    That is a race between two sums of exponentials, which has no memory.
    """
    leads = np.append(values, 0) - limit
    above, below = leads[leads > 0], -leads[leads <= 0]
    chance = [1.0] + [0.0] * len(above)
    for down in below:
        for number, up in enumerate(above, 1):
            chance[number] = (down * chance[number - 1] + up * chance[number]) / (up + down)
    return chance[-1]


@pytest.mark.parametrize(("successes", "count"), [(0, 20), (1, 20), (43, 64), (32, 32), (700, 1024)])
@pytest.mark.parametrize("rounds", [1, 6])
def test_a_share_has_the_clopper_pearson_interval(successes, count, rounds):
    expected = stats.binomtest(successes, count).proportion_ci(1 - 0.05 / rounds)
    assert share_interval(successes, count, rounds) == pytest.approx(tuple(expected), abs=1e-9)


@pytest.mark.parametrize("rounds", [[64], [32, 64, 128, 256, 512, 1024]])
def test_a_mean_leaves_just_under_its_share_of_error_in_each_tail(rounds):
    rng, allowed = np.random.default_rng(0), 0.025 / len(rounds)
    for count in [1, 2, 3, 5, 10, 20, 50] * 15:
        values = rng.beta(*np.exp(rng.uniform(-2, 3, 2)), count).clip(1e-6, 1 - 1e-6)
        low, high = mean_interval(values, UNIT, rounds)
        assert 0.8 * allowed < exact_tail(values, low) <= allowed
        assert 0.8 * allowed < exact_tail(1 - values, 1 - high) <= allowed


@pytest.mark.parametrize(("ones", "count"), [(0, 20), (1, 20), (43, 64), (32, 32), (70_000, 100_000)])
def test_a_mean_of_zeros_and_ones_has_the_interval_of_a_share(ones, count):
    low, high = mean_interval(1.0 * (np.arange(count) < ones), UNIT, [count])
    share_low, share_high = share_interval(ones, count)
    assert low <= share_low and share_high <= high
    assert high - low < 1.04 * (share_high - share_low)


@pytest.mark.parametrize("levels", [(0, 0.5, 1), (0, 0.75, 1), (0.6, 0.65, 1)])
def test_exact_coverage_for_distributions_on_three_values(levels):
    count, levels = 20, np.array(levels)
    outcomes = np.array([(a, b, count - a - b) for a in range(count + 1) for b in range(count + 1 - a)])
    low, high = np.array([mean_interval(np.repeat(levels, counts), UNIT, [count]) for counts in outcomes]).T
    misses = []
    for weights in product([1, 3, 10, 30, 100], repeat=3):
        shares = np.array(weights) / sum(weights)
        chance, mean = stats.multinomial.pmf(outcomes, count, shares), shares @ levels
        misses += [chance[low > mean].sum(), chance[high < mean].sum()]
    assert 0.001 < max(misses) <= 0.025


@given(samples)
def test_an_interval_holds_the_mean_and_has_width(values):
    low, high = mean_interval(values, UNIT, [len(values)])
    assert 0 <= low <= values.mean() <= high <= 1
    assert high - low > 1 / (len(values) + 1)


@given(samples)
def test_an_interval_ignores_order_follows_its_bounds_and_pays_for_rounds(values):
    low, high = mean_interval(values, UNIT, [64])
    assert mean_interval(values[::-1], UNIT, [64]) == (low, high)
    assert mean_interval(1 - 2 * values, (-1, 1), [64]) == pytest.approx((1 - 2 * high, 1 - 2 * low), abs=1e-5)
    wider_low, wider_high = mean_interval(values, UNIT, [32, 64])
    assert wider_low <= low and high <= wider_high and wider_high - wider_low > high - low


def test_an_unbounded_mean_has_students_interval_or_none():
    values = np.random.default_rng(0).normal(size=30)
    expected = stats.ttest_1samp(values, 0).confidence_interval(1 - 0.05 / 2)
    assert student_interval(values, rounds=2) == pytest.approx(tuple(expected))
    assert student_interval(np.ones(30)) is None
    assert student_interval(values[:1]) is None
