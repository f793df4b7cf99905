"""What an attribution method consists of."""

from collections.abc import Callable, Sequence, Set
from dataclasses import KW_ONLY, dataclass

import numpy as np

from auditor._config.definitions import MethodInfo
from auditor._core.example import Example
from auditor._core.hooks import Reader
from auditor._core.model import Model, Traits
from auditor._core.probe import Probe
from auditor._data.heatmaps import Supplied
from auditor._util.causes import Cause

Attribute = Callable[[Probe, Sequence[Example]], list[np.ndarray]]


@dataclass(frozen=True, eq=False)
class Method:
    info: MethodInfo
    attribute: Attribute  # one score for each unit, for a group of examples at once
    _: KW_ONLY
    cost: Callable[[Traits, Example], float] = lambda traits, example: 1  # in tokens through the model
    unmet: Callable[[Traits], Cause | None] = lambda traits: None  # why it cannot run on a model
    opt_in: bool = False
    uses_model: bool = True
    many_passes: bool = False  # for each example
    estimates: bool = False  # from rows drawn at random, which it takes from `Probe.rough` if there is one
    sites: Callable[[Traits], Sequence[int]] = lambda traits: ()  # the attention that it reads
    head: int | None = None  # the one head that it shows, counted from 0
    each_sample: Callable[[Probe, Example], np.ndarray] | None = None  # `[samples, units]`, at no further cost
    notes: Callable[[Traits, Sequence[Example]], list[str]] = lambda traits, examples: []
    caveats: Callable[[Probe, Example], list[str]] = lambda probe, example: []  # on a heatmap that no check tests
    reader: Reader | None = None  # all that it needs of the model, which the prediction's own pass can then give
    accept: Callable[[Model], None] | None = None  # if it is made for one set of weights: raises for any other
    seen: Set[str] = frozenset()  # the keys of the records that it was made from, which cannot test it
    sha256: str | None = None  # of the file that defines it
    # Gives the method that really runs, from its full name, the model and the user's heatmaps.
    adapted: Callable[[str, Traits, Supplied], "Method"] | None = None

    @property
    def name(self) -> str:
        return self.info.name

    def __call__(self, model: Probe, example: Example) -> np.ndarray:
        return self.attribute(model, [example])[0]


def one_by_one(attribute: Callable[[Probe, Example], np.ndarray]) -> Attribute:
    return lambda probe, examples: [attribute(probe, example) for example in examples]
