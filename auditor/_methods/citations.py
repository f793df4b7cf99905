"""An answer's own citations as a heatmap: 1 for every unit of a cited document, and 0 elsewhere."""

from dataclasses import replace

import numpy as np

from auditor._config.definitions import CITATIONS, MethodInfo
from auditor._core.example import Example
from auditor._core.method import Method, one_by_one
from auditor._core.probe import Probe
from auditor._core.statement import statement_of
from auditor._util.causes import Cause

_NO_ANSWERS = Cause("no-generator", "only a model that generates text has citations", "user")


def cited(probe: Probe, example: Example) -> np.ndarray:
    assert example.parents is not None
    return np.isin(example.parents + 1, statement_of(example).own.cited).astype(float)


CITED: Method = Method(
    MethodInfo(CITATIONS),
    one_by_one(cited),
    unmet=lambda traits: None if traits.task.generates else _NO_ANSWERS,
    uses_model=False,
    adapted=lambda _, traits, __: replace(CITED, opt_in=not traits.task.generates),
)
METHODS = (CITED,)
