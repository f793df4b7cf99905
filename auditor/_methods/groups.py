"""On a long text, neighbouring units are hidden together and share their score."""

from collections.abc import Sequence

import numpy as np

from auditor._core.example import Example
from auditor._core.model import Traits


def neighbour_groups(example: Example, most: int) -> np.ndarray:
    """Each unit's group, for at most `most` groups of nearly equal size."""
    units = len(example.units)
    return np.arange(units) * min(units, most) // units


def shared_out(per_group: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Equal parts for a group's units, so that the sum is kept."""
    return (per_group / np.bincount(groups))[groups]


def grouping_notes(method: str, most: int, traits: Traits, examples: Sequence[Example]) -> list[str]:
    inputs, units = traits.kind.nouns.inputs, traits.kind.nouns.units
    grouped = any(len(example.units) > most for example in examples)
    return [f"On {inputs} of over {most} {units}, {method} scored {most} groups of neighbouring {units}."] * grouped
