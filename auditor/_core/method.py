"""What an attribution method consists of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from auditor._core.model import Example, Traits
from auditor._core.probe import Probe

Attribute = Callable[[Probe, Sequence[Example]], list[np.ndarray]]


@dataclass(frozen=True)
class Method:
    name: str
    attribute: Attribute
    cost: Callable[[Traits, Example], float]  # in tokens through the model; for the progress bar
    unmet: Callable[[Traits], str | None] = lambda traits: None  # why it cannot run on a model
    sites: Callable[[Traits], Sequence[int]] = lambda traits: ()  # the attention that it reads
    signed: bool = False  # its scores say for or against the target, not just how much
    many_passes: bool = False  # for each example
    # `[samples, units]`, where that takes no further passes:
    each_sample: Callable[[Probe, Example], np.ndarray] | None = None


def one_by_one(attribute: Callable[[Probe, Example], np.ndarray]) -> Attribute:
    return lambda probe, examples: [attribute(probe, example) for example in examples]
