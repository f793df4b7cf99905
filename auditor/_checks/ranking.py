"""Does a scorer put the right answers first?"""

from collections.abc import Sequence

import numpy as np

from auditor._checks.estimates import Estimates
from auditor._stats.ranking import by_chance, ranking_quality


def measure(questions: Sequence[tuple[np.ndarray, np.ndarray]], left_out: str | None, estimates: Estimates) -> None:
    """Each question is its candidates' scores, with flags for the right ones."""
    results = np.array([ranking_quality(scores, right) for scores, right in questions])
    for path, values in zip(("ranking.map", "ranking.mrr", "ranking.top_1"), results.T, strict=True):
        estimates.add_mean(path, values, left_out)
    estimates.facts["chance_map"] = float(np.mean([by_chance(right).average_precision for _, right in questions]))
