"""Time series. A unit is an observed cell: its `segment` is its variable's place in the data, and `start` its step."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from auditor._core.example import Example, ModelInputs, Unit
from auditor._core.input_kind import InputKind
from auditor._data import Record
from auditor._data.series import SeriesRecord
from auditor._util.causes import Cause
from auditor._util.nouns import Nouns

CELLS = "cells"  # standardised, step after step; 0 where missing or hidden


@dataclass(frozen=True)
class Cells(InputKind):
    standardised: Callable[[np.ndarray], np.ndarray]
    most_steps: int
    names: tuple[str, ...]  # in the data's order
    order: tuple[int, ...]  # for each of the model's variables, its place in the data

    nouns = Nouns("series", "cell", "cells", "series", "steps")
    blank = Cause("blank", "nothing is observed in it", "user")
    needs = "An audit needs two observed values or more."
    parents = "variables"
    unordered = Cause("unordered", "it is defined for texts, not time series")

    @property
    def limit(self) -> int:
        return self.most_steps

    @property
    def hidings(self) -> Mapping[str, str]:
        # A deleted value is a missing one, and that too is read as the mean.
        return {"mask": "putting the training mean in their place"}

    def encode(self, record: Record, limit: int) -> Example:
        assert isinstance(record, SeriesRecord)
        values = record.series[:limit, self.order]
        # A variable's cells are numbered together, so that a run of units stays within it.
        variables, steps = np.nonzero(~np.isnan(values.T))
        unit_of = np.full(values.shape, -1)
        unit_of[steps, variables] = np.arange(len(steps))
        places = np.array(self.order)[variables].tolist()
        observed = np.unique(steps)  # the attention's keys are steps
        step_unit = np.full(len(values), -1)
        step_unit[observed] = range(len(observed))
        return Example(
            record,
            {CELLS: self.standardised(values).ravel()},
            tuple(Unit(self.names[at], at, step, step + 1) for at, step in zip(places, steps.tolist(), strict=True)),
            unit_of.ravel(),
            truncated=len(record.series) > limit,
            parents=np.unique(places, return_inverse=True)[1],
            attended=(tuple(Unit("", 0, step, step + 1) for step in observed.tolist()), step_unit),
        )

    def hidden(self, example: Example, keep: np.ndarray, hiding: str) -> ModelInputs:
        return {**example.inputs, CELLS: np.where(np.append(keep, False)[example.unit_of], example.inputs[CELLS], 0)}

    def baseline(self, example: Example) -> ModelInputs:
        return self.hidden(example, np.zeros(len(example.units), bool), "mask")

    def without(self, example: Example, units: Sequence[int]) -> Record:
        assert isinstance(example.record, SeriesRecord)
        series = example.record.series.copy()
        for unit in (example.units[number] for number in units):
            series[unit.start, unit.segment] = np.nan
        return replace(example.record, series=series)
