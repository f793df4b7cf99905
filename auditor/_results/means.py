"""A measure's mean over examples, with its interval."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from auditor._results.summary import Measurement, Result
from auditor._stats import intervals
from auditor._util.causes import Cause

LEFT_OUT = Cause("left-out", "{counts}")


def averaged(
    blank: Result, taken: Sequence[Measurement], weights: Mapping[int, float], looks: int, score_output: bool
) -> Result:
    """The error rate is divided among `looks`.

    Repeated records are drawn in proportion to their number, and each is measured once. That varies less than as many
    independent draws would, so the interval takes it for those.
    """
    measure, defined = blank.definition, [each for each in taken if each.value is not None]
    missing = Counter(str(each.reason) for each in taken if each.value is None)
    counts = "; ".join(f"{count} left out: {why}" for why, count in sorted(missing.items()))
    result = replace(blank, cause=LEFT_OUT.of(counts=counts) if counts else None)
    if not defined:
        return result
    values, shares = np.array([each.value for each in defined]), np.array([weights.get(e.row, 1.0) for e in defined])
    shares /= shares.mean()
    interval: intervals.Interval | None
    if measure.share:
        interval = intervals.share_interval(float(values @ shares), len(values), looks)
    elif measure.bounds is None or (measure.in_output_units and score_output):
        interval = intervals.student_interval(values, looks, shares)
    else:
        interval = intervals.mean_interval(values, measure.bounds, range(looks), shares)
    low, high = interval or (None, None)
    return replace(result, value=float(np.average(values, weights=shares)), low=low, high=high, n=len(values))
