"""Shapley values of the hiding game, by Leverage SHAP (Musco and Witter 2025)."""

from collections.abc import Sequence
from itertools import combinations
from math import comb

import numpy as np

from auditor._config.definitions import MethodInfo
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._core.model import Traits
from auditor._core.probe import Probe
from auditor._methods.groups import grouping_notes, neighbour_groups, shared_out

MAX_PLAYERS = 64
EVALUATIONS_PER_PLAYER = 8
EVALUATIONS_PER_GROUP = 4  # where the players are groups of words; docs/speed.md has what that costs


def _nests(example: Example) -> bool:
    return example.parents is not None and bool(example.parents.any())


def players_of(example: Example) -> np.ndarray:
    """Each unit's player. Those inside one larger unit play together, unless it is the only one."""
    if example.parents is not None and _nests(example):
        return example.parents
    return neighbour_groups(example, MAX_PLAYERS)


def _size(example: Example) -> tuple[int, int]:
    """The number of players, and of evaluations."""
    players = int(players_of(example).max()) + 1
    is_long = len(example.units) > players >= MAX_PLAYERS
    return players, players * (EVALUATIONS_PER_GROUP if is_long else EVALUATIONS_PER_PLAYER)


class _Game:
    def __init__(self, probe: Probe, example: Example) -> None:
        self._groups = players_of(example)
        self._subsets = draw_subsets(*_size(example), probe.rng(example, "shap"))
        self.keeps = np.vstack([self._subsets[:, self._groups], np.zeros(len(self._groups), bool)])  # last, none

    def scores(self, shifts: np.ndarray) -> np.ndarray:
        return shared_out(solve(self._subsets, shifts[:-1] - shifts[-1], -shifts[-1]), self._groups)


def shapley(probe: Probe, examples: Sequence[Example]) -> list[np.ndarray]:
    games = [_Game(probe, example) for example in examples]
    effects = probe.hide(examples, [game.keeps for game in games])
    return [game.scores(effect.shift) for game, effect in zip(games, effects, strict=True)]


def each_sample(probe: Probe, example: Example) -> np.ndarray:
    game = _Game(probe, example)
    return np.array([game.scores(shifts) for shifts in probe.shifts_by_sample(example, game.keeps)])


def draw_subsets(players: int, budget: int, rng: np.random.Generator) -> np.ndarray:
    """Distinct proper subsets, each with its complement, spread evenly over the sizes. All, if they fit."""
    sizes = range(1, players // 2 + 1)
    # A pair covers two sizes; at exactly half, both its members have the one size.
    available = {size: comb(players, size) // (2 if 2 * size == players else 1) for size in sizes}
    pairs = dict.fromkeys(sizes, 0)
    for _ in range(min(budget // 2, sum(available.values()))):
        unfilled = (size for size in sizes if pairs[size] < available[size])
        pairs[min(unfilled, key=lambda size: pairs[size] * (2 if 2 * size == players else 1))] += 1

    drawn = [members for size in sizes for members in _distinct(players, size, pairs[size], available[size], rng)]
    subsets = np.zeros((len(drawn), players), dtype=bool)
    for row, members in enumerate(drawn):
        subsets[row, members] = True
    return np.vstack([subsets, ~subsets])


def _distinct(players: int, size: int, count: int, available: int, rng: np.random.Generator) -> list[list[int]]:
    # At exactly half, leaving the last player out picks one member of each pair.
    pool = players - 1 if 2 * size == players else players
    if available <= 4 * count:
        every = list(combinations(range(pool), size))
        return [list(every[number]) for number in rng.permutation(available)[:count]]
    found: dict[frozenset[int], list[int]] = {}
    while len(found) < count:
        members = rng.permutation(pool)[:size].tolist()
        found[frozenset(members)] = members
    return list(found.values())


def solve(subsets: np.ndarray, values: np.ndarray, total: float) -> np.ndarray:
    """Weighted least squares for scores that sum to `total`. `values` are relative to the empty set."""
    players = subsets.shape[1]
    sizes = subsets.sum(1)
    root_weights = (sizes * (players - sizes) * np.bincount(sizes)[sizes]) ** -0.5
    # Centred rows leave the sum free, so the constraint is met by adding the equal shares back.
    centred = subsets - sizes[:, None] / players
    residuals = values - total * sizes / players
    deviations = np.linalg.lstsq(centred * root_weights[:, None], residuals * root_weights, rcond=1e-10)[0]
    return deviations - deviations.mean() + total / players


def _cost(traits: Traits, example: Example) -> float:
    kept = example.length if traits.hide == "mask" else example.length - len(example.content) / 2
    return _size(example)[1] * kept


def _notes(traits: Traits, examples: Sequence[Example]) -> list[str]:
    if any(map(_nests, examples)):
        return [f"shap scored whole {traits.kind.parents}, and gave each {traits.kind.nouns.unit} an equal part."]
    return grouping_notes("shap", MAX_PLAYERS, traits, examples)


SHAP = Method(
    MethodInfo("shap", signed=True, hides_units=True),
    shapley,
    cost=_cost,
    many_passes=True,
    each_sample=each_sample,
    notes=_notes,
)
METHODS = (SHAP,)
