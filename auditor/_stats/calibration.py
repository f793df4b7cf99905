"""Whether probabilities mean what they say: ECE, the Brier score and AUROC.

`probabilities` is `[records, classes]`, and `truths` holds each record's class.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from auditor._stats.intervals import ERROR_RATE, Interval

BINS = 10
_DRAWS = 4000


@dataclass(frozen=True)
class Forecasts:
    """Of the second class if there are two; else of the most probable one."""

    stated: np.ndarray
    happened: np.ndarray
    two_classes: bool

    @classmethod
    def of(cls, probabilities: np.ndarray, truths: np.ndarray) -> "Forecasts":
        if probabilities.shape[1] == 2:
            return cls(probabilities[:, 1], truths == 1, True)
        return cls(probabilities.max(1), probabilities.argmax(1) == truths, False)

    def per_bin(self, values: np.ndarray | None = None) -> np.ndarray:
        """Their sum in each bin, or the bins' counts."""
        return np.bincount(np.minimum((self.stated * BINS).astype(int), BINS - 1), values, BINS)

    @property
    def ece(self) -> float:
        return float(np.abs(self.per_bin(self.happened - self.stated)).sum() / len(self.stated))


def ece_interval(forecasts: Forecasts) -> Interval:
    """For the ECE that these bins would show on unlimited data.

    Noise in a bin adds to the measured ECE whichever way it falls. So the lower limit takes off all that noise could
    have added, which is far more than the upper limit has to allow for.
    """
    count = len(forecasts.stated)
    misses = forecasts.happened - forecasts.stated
    gaps = forecasts.per_bin(misses) / count
    # A bin in which a rare outcome has yet to occur is not free of noise.
    expected = forecasts.per_bin(forecasts.stated * (1 - forecasts.stated))
    variances = np.maximum(forecasts.per_bin(misses**2), expected) / count**2

    def margin(tail: float) -> float:
        """Of any one sum of the gaps with fixed signs. The second term is Wilson's, for few records."""
        score = -special.ndtri(tail)
        return float(score * np.sqrt(variances.sum() + (score / count) ** 2))

    tail = ERROR_RATE / 2
    noise = np.abs(np.random.default_rng(0).standard_normal((_DRAWS, BINS))) @ np.sqrt(variances)
    of_any_shape = forecasts.ece - max(float(np.quantile(noise, 1 - tail / 2)), margin(tail / 2))
    # The usual faults are proven by fewer records: too high or low throughout, and too sure or unsure.
    shapes = [np.ones(BINS), *([np.sign(np.arange(BINS) + 0.5 - BINS / 2)] if forecasts.two_classes else [])]
    of_usual_shape = max(abs(float(gaps @ shape)) for shape in shapes) - margin(tail / 4 / len(shapes))
    return max(0.0, of_any_shape, of_usual_shape), min(1.0, forecasts.ece + margin(tail))


def squared_errors(probabilities: np.ndarray, truths: np.ndarray) -> np.ndarray:
    """Their mean is the Brier score: at most 1 for two classes, and 2 for more."""
    errors = ((probabilities - np.eye(probabilities.shape[1])[truths]) ** 2).sum(1)
    return errors / 2 if probabilities.shape[1] == 2 else errors


def auroc(log_probabilities: np.ndarray, truths: np.ndarray) -> tuple[float, Interval] | None:
    """Each class that occurs against the rest, averaged; None if only one does."""
    classes = np.unique(truths)
    if len(classes) < 2:
        return None
    results = []
    for number in classes[-1:] if log_probabilities.shape[1] == 2 else classes:
        # Log-odds keep apart what probabilities would round to 1.
        odds = log_probabilities[:, number] - special.logsumexp(np.delete(log_probabilities, number, 1), axis=1)
        inside, outside = odds[truths == number], np.sort(odds[truths != number])
        beaten = sum(np.searchsorted(outside, inside, side).sum() for side in ("left", "right"))
        area = float(beaten / (2 * len(inside) * len(outside)))
        results.append((area, *_area_interval(area, len(inside), len(outside))))
    area, low, high = np.mean(results, axis=0).tolist()
    return area, (low, high)


def _area_interval(area: float, inside: int, outside: int) -> Interval:
    """Newcombe's (2006) score interval, which keeps a width at an area of 1."""
    areas = np.linspace(0, 1, 10_001)
    shared = (inside + outside) / 2 - 1
    variances = areas * (1 - areas) * (1 + shared * ((1 - areas) / (2 - areas) + areas / (1 + areas)))
    fitting = areas[(areas - area) ** 2 <= special.ndtri(ERROR_RATE / 2) ** 2 * variances / (inside * outside)]
    return float(fitting.min(initial=area)), float(fitting.max(initial=area))
