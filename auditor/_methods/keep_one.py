"""Each unit alone: how far it raises the target over an input with every unit hidden.

Leave-one-out gives nothing to two words that stand in for each other. This gives each its due.
"""

from collections.abc import Sequence

import numpy as np

from auditor._config.definitions import MethodInfo
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._core.probe import Probe
from auditor._methods.groups import grouping_notes, neighbour_groups, shared_out
from auditor._methods.loo import cost, most_groups


def keep_one(probe: Probe, examples: Sequence[Example]) -> list[np.ndarray]:
    groups = [neighbour_groups(example, most_groups(probe.traits)) for example in examples]
    keeps = [np.arange(own[-1] + 2)[:, None] == own for own in groups]  # the last row keeps none
    pairs = zip(probe.targets(examples, keeps), groups, strict=True)
    return [shared_out(values[:-1] - values[-1], own) for values, own in pairs]


KEEP_ONE = Method(
    MethodInfo("keep-one", signed=True, hides_units=True),
    keep_one,
    cost=cost,
    opt_in=True,
    many_passes=True,
    notes=lambda traits, examples: grouping_notes("keep-one", most_groups(traits), traits, examples),
)
METHODS = (KEEP_ONE,)
