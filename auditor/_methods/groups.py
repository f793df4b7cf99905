"""On a long text, neighbouring units are hidden together and share their score."""

import numpy as np

from auditor._core.model import Example


def neighbour_groups(example: Example, most: int) -> np.ndarray:
    """Each unit's group, for at most `most` groups of nearly equal size."""
    units = len(example.units)
    return np.arange(units) * min(units, most) // units


def shared_out(per_group: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Equal parts for a group's units, so that the sum is kept."""
    return (per_group / np.bincount(groups))[groups]
