"""How well one question's candidates are ranked.

Tied scores count as the mean over all their orders, so no result depends on the order of a file.
"""

from typing import NamedTuple

import numpy as np


class RankingQuality(NamedTuple):
    average_precision: float
    reciprocal_rank: float
    top_1: float


def ranking_quality(scores: np.ndarray, right: np.ndarray) -> RankingQuality:
    """At least one candidate must be right."""
    _, level = np.unique(-scores, return_inverse=True)
    sizes, hits = np.bincount(level), np.bincount(level, right)
    above, hits_above = sizes.cumsum() - sizes, hits.cumsum() - hits

    precisions = 0.0
    for tie in np.flatnonzero(hits):
        earlier = np.arange(sizes[tie])  # for each place in the tie
        # Given a right answer in that place, the tie's other right answers are spread evenly over the rest.
        found = hits_above[tie] + 1 + earlier * (hits[tie] - 1) / max(1, sizes[tie] - 1)
        precisions += hits[tie] * np.mean(found / (above[tie] + earlier + 1))

    first = np.flatnonzero(hits)[0]
    earlier = np.arange(sizes[first])
    right_if_reached = np.minimum(1, hits[first] / (sizes[first] - earlier))
    reached = np.cumprod(np.append(1, 1 - right_if_reached[:-1]))
    reciprocal_rank = np.sum(reached * right_if_reached / (above[first] + earlier + 1))
    return RankingQuality(float(precisions / hits.sum()), float(reciprocal_rank), float(hits[0] / sizes[0]))


def by_chance(right: np.ndarray) -> RankingQuality:
    return ranking_quality(np.zeros(len(right)), right)
