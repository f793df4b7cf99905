"""Finds, by zeroing them, which rows of the last attention the model's output is read from."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from auditor._core.example import Example
from auditor._core.hooks import Hooks
from auditor._hooks.hooked_module import Batch, HookedModule
from auditor._models.discovery.self_checks import is_quantised, jittered
from auditor._models.discovery.short_inputs import ShortInputs

HEADS, QUERIES = 1, 2  # axes of the weights
# The usual ones need no search. Any other is "found" for each example.
ReadOut = Literal["first", "last", "words", "mean", "found"]
_RULES: tuple[ReadOut, ...] = ("first", "last", "words", "mean")
# Where int8 layers take their scale from the whole tensor, a row that is not read still moves the output a little.
_ROUNDING_SHARE = 0.25

Trial = tuple[Batch, Hooks]


class Experiment:
    def __init__(self, hooked: HookedModule, site: int, axis: int, trials: Sequence[Trial]) -> None:
        self._hooked, self._site, self._axis, self._trials = hooked, site, axis, trials
        self._whole = [self._without(trial, []) for trial in trials]
        self._floors = [0.0] * len(trials)
        if is_quantised(hooked.module):
            pairs = zip(trials, self._whole, strict=True)
            self._floors = [_ROUNDING_SHARE * float((self._without(one, None) - was).abs().max()) for one, was in pairs]

    def matter(self, rows: Sequence[int], column: int | slice = slice(None)) -> bool:
        def moves(trial: Trial, whole: Tensor, floor: float) -> bool:
            return not torch.allclose(self._without(trial, rows)[:, column], whole[:, column], 0, floor)

        return len(rows) > 0 and any(map(moves, self._trials, self._whole, self._floors))

    def those_that_matter(self, rows: Sequence[int], column: int | slice = slice(None)) -> list[int]:
        """By halving, so one row among many costs few passes."""
        if not self.matter(rows, column):
            return []
        halves = (rows[: len(rows) // 2], rows[len(rows) // 2 :]) if len(rows) > 1 else ()
        # Neither half matters alone where each stands in for the other.
        return [row for half in halves for row in self.those_that_matter(half, column)] or list(rows)

    def _without(self, trial: Trial, rows: Sequence[int] | None) -> Tensor:
        def zeroed(_: int, weights: Tensor, __: Tensor) -> Tensor:
            if rows is None:
                return weights * 0
            return weights.index_fill(self._axis, torch.tensor(rows, dtype=torch.long, device=weights.device), 0)

        return self._hooked.run(trial[0], replace(trial[1], attention=zeroed, sites=[self._site]))


def rows_by_rule(read_out: ReadOut, is_word: np.ndarray) -> list[int]:
    rows = {"first": [0], "last": [len(is_word) - 1], "words": np.flatnonzero(is_word).tolist()}
    return rows.get(read_out, list(range(len(is_word))))


def find_read_out(hooked: HookedModule, site: int, short: ShortInputs) -> ReadOut:
    experiment = Experiment(hooked, site, QUERIES, _trials(short))
    for rule in (rule for rule in _RULES if rule != "words" or short.special.any()):
        rows = rows_by_rule(rule, ~short.special)
        if not experiment.matter(_others(rows, len(short.special))):
            parts = [rows[:1], rows[-1:], *(part.tolist() for part in np.array_split(rows, min(4, len(rows))))]
            if len(rows) == 1 or is_quantised(hooked.module) or all(map(experiment.matter, parts)):
                return rule
            break
    return "found"


def holds_on(read_out: ReadOut, hooked: HookedModule, site: int, examples: Iterable[tuple[Example, Batch]]) -> bool:
    """A head that looks for a marker in the text reads somewhere else when made-up inputs lack it."""
    return read_out in ("mean", "found") or not any(
        Experiment(hooked, site, QUERIES, [(batch, Hooks())]).matter(
            _others(rows_by_rule(read_out, example.unit_of >= 0), example.length)
        )
        for example, batch in examples
    )


def has_a_row_per_label(hooked: HookedModule, site: int, short: ShortInputs) -> bool:
    heads, labels = range(hooked.sites[site].heads), hooked.run(short.one).shape[1]
    if not 1 < labels <= len(heads):
        return False
    experiment = Experiment(hooked, site, HEADS, _trials(short))
    first = experiment.those_that_matter(heads, 0)
    return bool(first) and not experiment.matter(first, labels - 1) and experiment.matter(heads, labels - 1)


def _trials(short: ShortInputs) -> list[Trial]:
    """These texts may lack the words that the model responds to. Noise in the embeddings stands in for them."""
    return [(short.one, Hooks()), (short.batch(short.longer[1:2]), Hooks(jittered))]


def _others(rows: Sequence[int], count: int) -> list[int]:
    return np.setdiff1d(np.arange(count), rows).tolist()
