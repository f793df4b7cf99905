"""Leave-one-out: how far the target falls when one unit is hidden."""

from collections.abc import Sequence

import numpy as np

from auditor._methods.groups import neighbour_groups, shared_out
from auditor._methods.method import Method
from auditor._model import Example, Traits
from auditor._outputs import Effect
from auditor._probe import Probe


def most_groups(traits: Traits) -> int:
    """The cost grows with the square of the length, and a transformer's rows are the dear ones."""
    return 64 if traits.layers else 256


def leave_one_out(probe: Probe, examples: Sequence[Example]) -> list[tuple[np.ndarray, Effect]]:
    """For each example, its units' groups and the effect of hiding each group."""
    groups = [neighbour_groups(example, most_groups(probe.traits)) for example in examples]
    keeps = [np.arange(group[-1] + 1)[:, None] != group for group in groups]
    return list(zip(groups, probe.hide(examples, keeps), strict=True))


def cost(traits: Traits, example: Example) -> float:
    return min(len(example.units), most_groups(traits)) * example.length


METHOD = Method(
    "loo",
    lambda probe, examples: [shared_out(-effect.shift, groups) for groups, effect in leave_one_out(probe, examples)],
    cost,
    signed=True,
)
