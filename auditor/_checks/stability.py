"""Does a method give the same heatmap under fresh samples of the model's noise?"""

from collections.abc import Iterable

import numpy as np

from auditor._checks.agreement import kendall
from auditor._checks.estimates import Estimates


def measure(method: str, reruns: Iterable[tuple[np.ndarray, np.ndarray]], estimates: Estimates) -> None:
    """Each pair is one example's heatmap under two independent sets of samples."""
    pairs = list(reruns)
    usable = [pair for pair in pairs if all(np.isfinite(scores).all() and np.ptp(scores) > 0 for scores in pair)]
    missing = len(pairs) - len(usable)
    reason = f"{missing} left out: a heatmap is constant, or not finite" if missing else None
    # Units that do not matter pull tau down however steady the rest are. The correlation is led by those that do.
    estimates.add_mean("stability.correlation", np.array([np.corrcoef(*pair)[0, 1] for pair in usable]), reason, method)
    estimates.add_mean("stability.tau", np.array([kendall(*pair)[0] for pair in usable]), reason, method)
