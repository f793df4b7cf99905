"""Shapley values of the hiding game."""

from collections.abc import Sequence

import numpy as np

from auditor._config.definitions import MethodInfo
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._core.model import Traits
from auditor._core.probe import Probe
from auditor._methods.groups import grouping_notes, searched_groups, shared_out
from auditor._methods.narrowing import can_narrow, units_that_matter
from auditor._stats.shapley import draw_subsets, shapley_values

MAX_PLAYERS = 64
ROWS_PER_PLAYER, IN_A_TRANSFORMER = 8, 5  # whose rows are the dear ones
ROWS_PER_GROUP = 3  # where the players are groups of words, which interact less
FEWEST_ROWS = 62  # all the subsets of six players


def _nests(traits: Traits, example: Example) -> bool:
    return example.parents is not None and bool(example.parents.any()) and not traits.kind.narrows


def _players_of(probe: Probe, example: Example) -> np.ndarray:
    """Each unit's player. Those inside one larger unit play together, unless it is the only one or it matters."""
    if example.parents is not None and _nests(probe.traits, example):
        return example.parents
    if example.parents is not None and can_narrow(probe.traits, example):
        begins = units_that_matter(probe, example) | (np.diff(example.parents, prepend=-1) > 0)
        if begins.sum() <= MAX_PLAYERS:
            return begins.cumsum() - 1
    return searched_groups(probe, example, MAX_PLAYERS)


def _rows(traits: Traits, example: Example, players: int) -> int:
    is_long = len(example.units) > MAX_PLAYERS and not _nests(traits, example)
    each = ROWS_PER_GROUP if is_long else IN_A_TRANSFORMER if traits.layers else ROWS_PER_PLAYER
    return max(FEWEST_ROWS, players * each)


class _Game:
    def __init__(self, probe: Probe, example: Example) -> None:
        self._groups = _players_of(probe, example)
        players = int(self._groups.max()) + 1
        self._subsets = draw_subsets(players, _rows(probe.traits, example, players) // 2, probe.rng(example, "shap"))
        alone, drawn = np.split(self._subsets[:, self._groups], [players])
        # `loo` and the search for causes need most of the fixed rows too.
        self.fixed = np.vstack([np.zeros(len(self._groups), bool), alone, ~alone])
        self.random = np.vstack([drawn, ~drawn])

    def scores(self, shifts: np.ndarray) -> np.ndarray:
        """From those of the fixed rows, and then of the random."""
        fixed, random = np.split(shifts[1:] - shifts[0], [len(self.fixed) - 1])
        inside, outside = np.hstack([fixed.reshape(2, -1), random.reshape(2, -1)])
        return shared_out(shapley_values(self._subsets, inside, outside, -shifts[0]), self._groups)


def shapley(probe: Probe, examples: Sequence[Example]) -> list[np.ndarray]:
    games = {example: _Game(probe, example) for example in examples}
    fixed = probe.hide(examples, [game.fixed for game in games.values()])
    shifts = {example: effect.shift for example, effect in zip(examples, fixed, strict=True)}
    larger = [example for example in examples if len(games[example].random)]
    for example, effect in zip(
        larger, (probe.rough or probe).hide(larger, [games[e].random for e in larger]), strict=True
    ):
        shifts[example] = np.append(shifts[example], effect.shift)
    return [games[example].scores(shifts[example]) for example in examples]


def each_sample(probe: Probe, example: Example) -> np.ndarray:
    game = _Game(probe, example)
    return np.array(
        [game.scores(each) for each in probe.shifts_by_sample(example, np.vstack([game.fixed, game.random]))]
    )


def _cost(traits: Traits, example: Example) -> float:
    kept = example.length if traits.hide == "mask" else example.length - len(example.content) / 2
    players = min(len(example.units), MAX_PLAYERS) if example.parents is None else int(example.parents.max()) + 1
    return _rows(traits, example, players) * kept


def _notes(traits: Traits, examples: Sequence[Example]) -> list[str]:
    if any(can_narrow(traits, example) for example in examples):
        return [f"In {traits.kind.parents} that matter little, shap gave each {traits.kind.nouns.unit} an equal part."]
    if any(_nests(traits, example) for example in examples):
        return [f"shap scored whole {traits.kind.parents}, and gave each {traits.kind.nouns.unit} an equal part."]
    return grouping_notes("shap", MAX_PLAYERS, traits, examples)


SHAP = Method(
    MethodInfo("shap", signed=True, hides_units=True),
    shapley,
    cost=_cost,
    many_passes=True,
    estimates=True,
    each_sample=each_sample,
    notes=_notes,
)
METHODS = (SHAP,)
