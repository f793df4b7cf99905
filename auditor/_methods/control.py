"""Heatmaps that ignore the model. Random ones must land at chance; rare words show what reading the text can score."""

import numpy as np

from auditor._config.definitions import MethodInfo
from auditor._core.example import Example
from auditor._core.method import Method, one_by_one
from auditor._core.probe import Probe


def rarity(probe: Probe, example: Example) -> np.ndarray:
    counts = np.array([probe.frequencies[unit.text.lower()] for unit in example.units])
    return np.log((probe.frequencies.total() + 1) / counts.clip(min=1))


RARITY = Method(MethodInfo("rarity", control=True, informed=True), one_by_one(rarity), uses_model=False)
RANDOM = Method(
    MethodInfo("random", control=True),
    one_by_one(lambda probe, example: probe.rng(example, "control").random(len(example.units))),
    uses_model=False,
    caveats=lambda *_: ["random is the control: its scores mean nothing."],
)
METHODS = (RARITY, RANDOM)
