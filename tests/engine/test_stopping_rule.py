"""How often `--examples auto` decides wrongly. `make validate` runs the larger simulation."""

from bisect import bisect_left

import numpy as np
import pytest
from scipy import stats

from auditor._engine.plan import AUTO_ROUNDS
from validation import stopping
from validation.stopping import RANKS, SHAPES, SHARE, THRESHOLD, judge, simulate


def exact_rates(measure, share):
    """The chances of a pass and of a fail for values that are 0 or 1, summed over every path."""
    undecided, passed, failed = np.ones(1), 0, 0
    for size in AUTO_ROUNDS:
        added = size + 1 - len(undecided)
        undecided = np.convolve(undecided, stats.binom.pmf(np.arange(added + 1), added, share))

        def verdict(ones, size=size):
            return judge(1.0 * (np.arange(size) < ones), measure, AUTO_ROUNDS)[0]

        fails_below = bisect_left(range(size + 1), True, key=lambda ones: verdict(ones) != "fail")
        passes_from = bisect_left(range(size + 1), True, key=lambda ones: verdict(ones) == "pass")
        failed, passed = failed + undecided[:fails_below].sum(), passed + undecided[passes_from:].sum()
        undecided[:fails_below] = undecided[passes_from:] = 0
    return passed, failed


@pytest.mark.parametrize("measure", ["moved", "win_hiding"])
def test_exact_errors_at_the_threshold_are_within_the_limit_and_not_far_below(measure):
    for rate in exact_rates(measure, THRESHOLD):
        assert 0.01 < rate <= 0.025


def test_the_simulation_agrees_with_the_exact_rates():
    runs = simulate(SHARE, THRESHOLD + 0.04, 400)
    assert runs.rate("pass") == pytest.approx(exact_rates("moved", THRESHOLD + 0.04)[0], abs=3 * runs.error("pass"))


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.name)
def test_each_shape_has_its_mean_and_keeps_the_limit(shape):
    assert shape.draw(np.random.default_rng(0), THRESHOLD, 200_000).mean() == pytest.approx(THRESHOLD, abs=0.004)
    assert simulate(shape, THRESHOLD, 200, reacting=0.5).keeps_its_limit


def test_the_simulation_catches_intervals_that_do_not_pay_for_their_rounds(monkeypatch):
    monkeypatch.setattr("auditor._stats.intervals.ERROR_RATE", 0.05 * len(AUTO_ROUNDS))
    assert not simulate(SHARE, THRESHOLD, 600).keeps_its_limit


def test_the_rounds_that_the_simulation_skips_are_undecided():
    for shape in SHAPES[1:]:
        quick, whole = (simulate(shape, 0.7, 12, 0.5, undecided_within=z) for z in (stopping.SURELY_UNDECIDED, 0))
        assert quick.verdicts.tolist() == whole.verdicts.tolist()
        assert quick.examples.tolist() == whole.examples.tolist()


@pytest.mark.parametrize(("distance", "verdict"), [(0.2, "pass"), (-0.2, "fail")])
def test_a_clear_case_is_decided_early(distance, verdict):
    runs = simulate(RANKS, THRESHOLD + distance, 50)
    assert runs.rate(verdict) == 1
    assert np.median(runs.examples) <= 64


def test_too_few_reacting_examples_decide_nothing_and_sampling_goes_on():
    assert judge(np.where(np.arange(512) < 19, 1.0, np.nan), "win_hiding", AUTO_ROUNDS) == ("inconclusive", False)
    assert judge(np.where(np.arange(512) < 20, 1.0, np.nan), "win_hiding", AUTO_ROUNDS) == ("pass", True)
