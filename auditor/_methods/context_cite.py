"""A sparse linear fit to random hidings (after Cohen-Wang et al. 2024), within the documents that matter."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from auditor._config.definitions import MethodInfo
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._core.probe import Probe
from auditor._methods.narrowing import can_narrow, units_that_matter
from auditor._stats.lasso import lasso

FEWEST_ROWS, MOST_ROWS = 16, 128
PENALTY = 0.02  # of the rows' spread


def _rows(units: int) -> int:
    return min(2**units, MOST_ROWS, max(FEWEST_ROWS, 2 * units + 4))


def _hidings(rng: np.random.Generator, units: int) -> np.ndarray:
    """Each with its opposite, so that what two units do together is not put down to either."""
    half = _rows(units) // 2
    if 2 * half == 2**units:
        return (np.arange(2 * half)[:, None] >> np.arange(units) & 1).astype(bool)
    drawn = rng.random((half, units)) < 0.5
    drawn[0] = True
    return np.vstack([drawn, ~drawn])


def context_cite(probe: Probe, examples: Sequence[Example]) -> list[np.ndarray]:
    keeps = []
    for example in examples:
        narrowed = (
            units_that_matter(probe, example)
            if can_narrow(probe.traits, example)
            else np.ones(len(example.units), bool)
        )
        drawn = _hidings(probe.rng(example, "context-cite"), int(narrowed.sum()))
        keeps.append(np.zeros((len(drawn), len(narrowed)), bool))
        keeps[-1][:, narrowed] = drawn
    pairs = zip(keeps, probe.targets(examples, keeps), strict=True)
    return [lasso(keep.astype(float), values, PENALTY * values.std() / 2) for keep, values in pairs]


CONTEXT_CITE: Method = Method(
    MethodInfo("context-cite", signed=True, hides_units=True),
    context_cite,
    cost=lambda traits, example: (8 if traits.kind.narrows else _rows(len(example.units)) / 2) * example.length,
    many_passes=True,
    adapted=lambda _, traits, __: replace(CONTEXT_CITE, opt_in=not traits.task.generates),
)
METHODS = (CONTEXT_CITE,)
