"""Finds the few units whose hiding overturns a prediction, and asks whether a heatmap shows them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from math import log

import numpy as np

from auditor._config.definitions import Measure
from auditor._core.example import Example
from auditor._core.model import Traits
from auditor._core.probe import Probe
from auditor._methods import loo

MEASURES = (
    Measure("shown", "It shows the {units} that decide the prediction", share=True, threshold=0.8, needs_reaction=True),
    Measure(
        "stands_out",
        "The deciding {units} score above most idle ones",
        share=True,
        bar=0.95,
        bar_with="shown",
        needs_reaction=True,
    ),
    Measure("decided", "A few {units} decide the prediction", share=True, needs_reaction=True),
)
REACTION = log(2)  # the least change in log-odds that counts as a reaction
OVERTURNS = 0.75  # of the log-odds
LIT = 0.25  # of a heatmap's top score
MOST_REDUNDANT, _MOST_ALONE, _PARTS = 5, 6, 8


@dataclass(frozen=True)
class Decisive:
    """Hiding these units together overturns the prediction."""

    units: np.ndarray
    direction: float  # 1 if they raise the explained number, as a class's always do
    idle: np.ndarray  # flags for the units that next to nothing depends on


def overturning(shift: np.ndarray, margin: float | None) -> np.ndarray:
    """`margin` is None for a score, which has no side to fall to."""
    return np.abs(shift) >= REACTION if margin is None else -shift >= max(REACTION, OVERTURNS * margin)


def find_decisive(probe: Probe, examples: Sequence[Example]) -> list[list[Decisive]]:
    if not examples:
        return []
    alone = [(groups, effect.shift) for groups, effect in loo.leave_one_out(probe, examples)]
    found = [_single(probe, example, *own) for example, own in zip(examples, alone, strict=True)]
    if single := [at for at, own in enumerate(found) if own]:
        for at, own in zip(single, _behind(probe, [(examples[at], *alone[at]) for at in single]), strict=True):
            found[at] += own
    if open_ := [at for at, own in enumerate(found) if not own and alone[at][0][-1] > 1]:
        together = _redundant(probe, [examples[at] for at in open_], [alone[at] for at in open_])
        for at, own in zip(open_, together, strict=True):
            found[at] = own
    return _confirmed(probe, examples, found) if probe.second_hiding else found


def judge_heatmap(
    scores: np.ndarray, signed: bool, found: Sequence[Decisive]
) -> tuple[dict[str, bool], np.ndarray | None]:
    """The measures, and the first decisive units that are not shown. Of redundant ones, any will do."""
    missed, stands_out = None, True
    for each in found:
        towards = scores * each.direction if signed else scores
        best, visible = towards[each.units].max(), 0.005 * np.abs(scores).max()
        is_above = not each.idle.any() or best > np.median(towards[each.idle]) + 1e-6 * visible
        stands_out &= bool(is_above)
        if missed is None and not (is_above and best > visible and best >= LIT * towards.max()):
            missed = each.units
    return {"shown": missed is None, "stands_out": stands_out, "decided": bool(found)}, missed


def cost(traits: Traits, example: Example) -> float:
    return loo.cost(traits, example) + 4 * example.length


def _single(probe: Probe, example: Example, groups: np.ndarray, shifts: np.ndarray) -> list[Decisive]:
    """Only the strongest count: where the margin is slim, nearly any word can tip it."""
    sizes = np.abs(shifts) * overturning(shifts, probe.margin(example))
    strong = [at for at in np.argsort(-sizes, kind="stable")[:_MOST_ALONE] if sizes[at] >= sizes.max() / 2 > 0]
    return [
        Decisive(
            _narrowed(probe, example, np.flatnonzero(groups == at)),
            -np.sign(shifts[at]),
            (np.abs(shifts) < sizes[at] / 4)[groups],
        )
        for at in strong
    ]


def _narrowed(probe: Probe, example: Example, units: np.ndarray) -> np.ndarray:
    """From a group of neighbours in a long text down to the part of it that is enough."""
    while len(units) > 1:
        parts = np.array_split(units, min(_PARTS, len(units)))
        shifts = probe.hide([example], [_keeping_all_but(example, parts)])[0].shift
        if not (sizes := np.abs(shifts) * overturning(shifts, probe.margin(example))).any():
            break
        units = parts[int(sizes.argmax())]
    return units


def _redundant(
    probe: Probe, examples: Sequence[Example], alone: Sequence[tuple[np.ndarray, np.ndarray]]
) -> list[list[Decisive]]:
    """Units that stand in for each other change nothing when hidden singly, but each is enough when kept singly."""
    # The last row of each keeps nothing.
    kept = probe.hide(examples, [np.arange(groups[-1] + 2)[:, None] == groups for groups, _ in alone])
    sets = []
    for example, (groups, shifts), effect in zip(examples, alone, kept, strict=True):
        direction = 1.0 if probe.margin(example) is not None else -np.sign(effect.shift[-1])
        order = np.argsort(-direction * (effect.shift[:-1] - shifts), kind="stable")
        sizes = range(2, min(MOST_REDUNDANT, len(order) - 1) + 1)
        sets.append([np.flatnonzero(np.isin(groups, order[:size])) for size in sizes])
    hidden = probe.hide(examples, list(map(_keeping_all_but, examples, sets)))
    found = []
    for example, (groups, shifts), own, effect in zip(examples, alone, sets, hidden, strict=True):
        enough = np.flatnonzero(overturning(effect.shift, probe.margin(example)))[:1]
        found.append(
            [
                Decisive(
                    own[at], -np.sign(effect.shift[at]), (np.abs(shifts) < abs(effect.shift[at]) / 4)[groups] & others
                )
                for at in enough
                for others in _keeping_all_but(example, [own[at]])
            ]
        )
    return found


def _behind(probe: Probe, alone: Sequence[tuple[Example, np.ndarray, np.ndarray]]) -> list[list[Decisive]]:
    """The necessary units may only pass on the evidence of others, each of which is enough beside them."""
    needed = [overturning(shifts, probe.margin(example))[groups] for example, groups, shifts in alone]
    examples = [example for example, *_ in alone]
    bare = probe.hide(examples, [own[None] for own in needed])
    found: list[list[Decisive]] = [[] for _ in alone]
    for at, (example, groups, shifts) in enumerate(alone):
        margin, strongest = probe.margin(example), np.abs(shifts).max()
        idle = np.flatnonzero(np.abs(shifts) < strongest / 4)
        if len(idle) < 2 or not overturning(bare[at].shift, margin)[0]:
            continue
        beside = probe.hide([example], [(idle[:, None] == groups) | needed[at]])[0].shift
        enough = idle[~overturning(beside, margin)]
        if 2 <= len(enough) <= MOST_REDUNDANT:
            members = np.isin(groups, enough)
            shift = probe.hide([example], [~members[None]])[0].shift
            if overturning(shift, margin)[0] and abs(shift[0]) >= strongest / 2:
                found[at] = [Decisive(np.flatnonzero(members), -np.sign(shift[0]), np.isin(groups, idle) & ~members)]
    return found


def _confirmed(probe: Probe, examples: Sequence[Example], found: Sequence[list[Decisive]]) -> list[list[Decisive]]:
    """Deleting a word also moves the later ones, and a mask is a token of its own. A cause holds under both."""
    having = [at for at, own in enumerate(found) if own]
    keeps = [_keeping_all_but(examples[at], [each.units for each in found[at]]) for at in having]
    effects = dict(zip(having, probe.hide([examples[at] for at in having], keeps, probe.second_hiding), strict=True))
    return [
        list(compress(own, overturning(effects[at].shift, probe.margin(examples[at])))) if own else []
        for at, own in enumerate(found)
    ]


def _keeping_all_but(example: Example, sets: Sequence[np.ndarray]) -> np.ndarray:
    return np.array([~np.isin(np.arange(len(example.units)), units) for units in sets])
