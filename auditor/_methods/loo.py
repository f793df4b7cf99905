"""Leave-one-out: how far the target falls when one unit is hidden."""

from collections.abc import Sequence

import numpy as np

from auditor._config.definitions import MethodInfo
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._core.model import Traits
from auditor._core.outputs import Effect
from auditor._core.probe import Probe
from auditor._methods.groups import grouping_notes, searched_groups, shared_out


def most_groups(traits: Traits) -> int:
    """The cost grows with the square of the length, and a transformer's rows are the dear ones."""
    return 64 if traits.layers else 2048 if traits.light_positions else 256


def _without_each(probe: Probe, example: Example) -> tuple[np.ndarray, np.ndarray]:
    groups = searched_groups(probe, example, most_groups(probe.traits))
    return groups, np.arange(groups[-1] + 1)[:, None] != groups


def leave_one_out(probe: Probe, examples: Sequence[Example]) -> list[tuple[np.ndarray, Effect]]:
    """For each example, its units' groups and the effect of hiding each group."""
    groups, keeps = zip(*(_without_each(probe, example) for example in examples), strict=True)
    return list(zip(groups, probe.hide(examples, keeps), strict=True))


def each_sample(probe: Probe, example: Example) -> np.ndarray:
    groups, keep = _without_each(probe, example)
    return np.array([shared_out(-shifts, groups) for shifts in probe.shifts_by_sample(example, keep)])


def cost(traits: Traits, example: Example) -> float:
    return min(len(example.units), most_groups(traits)) * example.length


LOO = Method(
    MethodInfo("loo", signed=True, hides_units=True),
    lambda probe, examples: [shared_out(-effect.shift, groups) for groups, effect in leave_one_out(probe, examples)],
    cost=cost,
    many_passes=True,
    each_sample=each_sample,
    notes=lambda traits, examples: grouping_notes("loo", most_groups(traits), traits, examples),
)
METHODS = (LOO,)
