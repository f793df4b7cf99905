"""One record as a model reads it."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from auditor._core.target import Target
from auditor._data import Record

ModelInputs = dict[str, np.ndarray]  # one row. Rows of equal shapes are stacked; none is ever padded
# Among a stochastic model's inputs: the seed of its noise, and the number of samples. Edited copies inherit it.
NOISE = "noise"


@dataclass(frozen=True)
class Unit:
    """What a reader sees highlighted: a slice of the text (segment 0) or of its pair (1), or a cell of a series."""

    text: str
    segment: int
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Example:
    record: Record
    inputs: ModelInputs
    units: tuple[Unit, ...]
    unit_of: np.ndarray  # for each position of the input, its unit; -1 where it is held fixed, as a special token is
    truncated: bool = False
    unknown: int = 0  # positions that the vocabulary does not cover
    miscased: int = 0  # those of them that it would cover in lower case
    parents: np.ndarray | None = None  # for each unit, the larger one that holds it, where units nest
    finer: "Example | None" = None  # the same with words for units, where its own are larger
    attended: tuple[tuple[Unit, ...], np.ndarray] | None = None  # `units` and `unit_of` of the attention's keys
    offsets: np.ndarray | None = None  # each position's start and end in its text, where a prediction is a span
    windows: tuple["Example", ...] = ()  # the further ones, where a long input is read a window at a time
    target: Target = field(default_factory=Target)  # chosen once the model has made its prediction

    @property
    def key(self) -> Hashable:
        return self.record.key, self.target.reads

    @property
    def length(self) -> int:
        return len(self.unit_of)

    @property
    def content(self) -> np.ndarray:
        """The positions that belong to a unit."""
        return np.flatnonzero(self.unit_of >= 0)

    @property
    def is_readable(self) -> bool:
        return bool(self.units) and all(len(values) for values in self.inputs.values())

    @cached_property
    def as_attended(self) -> "Example":
        """With the attention's keys for positions, where those are not the input's own."""
        if self.attended is None:
            return self
        return replace(self, units=self.attended[0], unit_of=self.attended[1], parents=None, attended=None)

    @property
    def each_target(self) -> list["Example"]:
        """Itself once for each thing that is explained of it, such as the statements of an answer."""
        siblings = self.target.siblings
        return [self] if len(siblings) == 1 else [replace(self, target=target) for target in siblings]

    def only(self, segment: int) -> "Example":
        """With every other segment held fixed."""
        stays = np.array([unit.segment == segment for unit in self.units] + [False])  # the last is for -1
        units = tuple(unit for unit in self.units if unit.segment == segment)
        numbers, attended = np.where(stays, stays.cumsum() - 1, -1), self.attended
        if attended and attended[0] is self.units:
            attended = units, numbers[attended[1]]
        return replace(self, units=units, unit_of=numbers[self.unit_of], attended=attended)

    def per_unit(self, per_position: np.ndarray | Tensor) -> np.ndarray:
        """Sums one number for each position into one for each unit."""
        values = (
            per_position.detach().cpu().to(torch.float64).numpy() if isinstance(per_position, Tensor) else per_position
        )
        if np.shape(values) != (self.length,):
            raise ValueError(f"per_unit takes {self.length} numbers, one for each position, not {np.shape(values)}")
        content = self.content
        return np.bincount(self.unit_of[content], values[content], len(self.units))
