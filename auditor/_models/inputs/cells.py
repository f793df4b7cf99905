"""Time series. A unit is an observed cell: its `segment` is its variable's place in the data, and `start` its step."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from auditor._core.example import Example, ModelInputs, Unit
from auditor._core.input_kind import InputKind
from auditor._data import Record
from auditor._data.series import SeriesRecord
from auditor._util.causes import Cause
from auditor._util.nouns import Nouns

CELLS = "cells"  # standardised, step after step; `Cells.absent` where missing or hidden
STEPS = "steps"  # of a padded series, how many are its own


class Grid(Example):
    def per_unit(self, per_position: np.ndarray | Tensor) -> np.ndarray:
        """Also takes one number for each step, and gives it to each of the step's cells."""
        steps = self.attended and len(self.attended[1])
        if steps and isinstance(per_position, np.ndarray) and per_position.shape == (steps,):
            per_position = per_position.repeat(self.length // steps)
        return super().per_unit(per_position)


@dataclass(frozen=True)
class Cells(InputKind):
    standardised: Callable[[np.ndarray], np.ndarray]
    most_steps: int | None
    names: tuple[str, ...]  # in the data's order
    order: tuple[int, ...]  # for each of the model's variables, its place in the data
    absent: float = 0
    hidden_by: str = "putting the training mean in their place"
    padded: bool = False  # to `most_steps`, with steps in which nothing is observed
    pad_left: bool = False

    nouns = Nouns("series", "cell", "cells", "series", "steps")
    blank = Cause("blank", "nothing is observed in it", "user")
    needs = "An audit needs two observed values or more."
    parents = "variables"
    unordered = Cause("unordered", "it is defined for texts, not time series")

    @property
    def limit(self) -> int | None:
        return self.most_steps

    @property
    def hidings(self) -> Mapping[str, str]:
        # A deleted value is a missing one, and the model reads the two alike.
        return {"mask": self.hidden_by}

    def encode(self, record: Record, limit: int) -> Example:
        assert isinstance(record, SeriesRecord)
        values = record.series[:limit, self.order]
        own_steps = {STEPS: np.array([len(values)])} if self.padded else {}
        room = (self.most_steps or 0) - len(values) if self.padded else 0
        before = room if self.pad_left else 0
        values = np.pad(values, ((before, room - before), (0, 0)), constant_values=np.nan)
        # A variable's cells are numbered together, so that a run of units stays within it.
        variables, steps = np.nonzero(~np.isnan(values.T))
        unit_of = np.full(values.shape, -1)
        unit_of[steps, variables] = np.arange(len(steps))
        places = np.array(self.order)[variables].tolist()
        observed = np.unique(steps)  # the attention's keys are steps
        step_unit = np.full(len(values), -1)
        step_unit[observed] = range(len(observed))
        return Grid(
            record,
            {CELLS: self.standardised(values).ravel(), **own_steps},
            tuple(
                Unit(self.names[at], at, step, step + 1)
                for at, step in zip(places, (steps - before).tolist(), strict=True)
            ),
            unit_of.ravel(),
            truncated=len(record.series) > limit,
            parents=np.unique(places, return_inverse=True)[1],
            attended=(tuple(Unit("", 0, step, step + 1) for step in (observed - before).tolist()), step_unit),
        )

    def hidden(self, example: Example, keep: np.ndarray, hiding: str) -> ModelInputs:
        stays = np.append(keep, False)[example.unit_of]
        return {**example.inputs, CELLS: np.where(stays, example.inputs[CELLS], self.absent)}

    def baseline(self, example: Example) -> ModelInputs:
        return self.hidden(example, np.zeros(len(example.units), bool), "mask")

    def without(self, example: Example, units: Sequence[int]) -> Record:
        assert isinstance(example.record, SeriesRecord)
        series = example.record.series.copy()
        for unit in (example.units[number] for number in units):
            series[unit.start, unit.segment] = np.nan
        return replace(example.record, series=series)
