"""Simulates `--examples auto` on made-up measurements, with the auditor's own rounds, intervals and judging."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np

from auditor._config.policy import Policy
from auditor._engine.plan import AUTO_ROUNDS
from auditor._engine.registry import Registry
from auditor._engine.rounds import is_settled
from auditor._engine.standing import Round
from auditor._results.design import Design
from auditor._results.judge import Judge
from auditor._results.summary import Measurement, Summary

THRESHOLD = 2 / 3
LIMIT = 0.025
_DEFINITIONS = Registry.built_in().definitions
# Judging is what takes the time, so a round this few standard errors from the threshold is taken as undecided.
SURELY_UNDECIDED = 1.5

Draw = Callable[[np.random.Generator, float, int], np.ndarray]  # this many values with this mean


@dataclass(frozen=True)
class Shape:
    name: str
    measure: str
    draw: Draw


def _two_values(low: float, high: float) -> Draw:
    return lambda rng, mean, count: np.where(rng.random(count) < (mean - low) / (high - low), high, low)


def _ranks(rng: np.random.Generator, mean: float, count: int) -> np.ndarray:
    """Wins over four random orders. At a mean of 0.5 every rank is as likely, as for a random heatmap."""
    return rng.binomial(4, rng.beta(2 * mean, 2 * (1 - mean), count)) / 4


SHARE = Shape("share", "moved", _two_values(0, 1))
RANKS = Shape("wins, spread like ranks", "win_hiding", _ranks)
SHAPES = (
    SHARE,
    RANKS,
    Shape("wins, 0 or 1", "win_hiding", _two_values(0, 1)),
    Shape("wins, 3/4 with rare 0", "win_hiding", _two_values(0, 3 / 4)),
    Shape("wins, 5/8 with rare 1", "win_hiding", _two_values(5 / 8, 1)),
)


@dataclass(frozen=True)
class Runs:
    verdicts: np.ndarray
    examples: np.ndarray  # at which each run stopped

    def rate(self, verdict: str) -> float:
        return float((self.verdicts == verdict).mean())

    def error(self, verdict: str) -> float:
        """The standard error of `rate`."""
        return sqrt(self.rate(verdict) * (1 - self.rate(verdict)) / len(self.verdicts))

    @property
    def keeps_its_limit(self) -> bool:
        """For runs at the threshold. Three standard errors, since many such rates are checked together."""
        allowed = LIMIT + 3 * sqrt(LIMIT * (1 - LIMIT) / len(self.verdicts))
        return max(self.rate("pass"), self.rate("fail")) <= allowed


def simulate(
    shape: Shape,
    mean: float,
    runs: int,
    reacting: float = 1,
    rounds: Sequence[int] = AUTO_ROUNDS,
    undecided_within: float = SURELY_UNDECIDED,
    seed: int = 0,
) -> Runs:
    rng = np.random.default_rng([seed, round(1000 * mean), round(1000 * reacting), len(rounds), *shape.name.encode()])
    outcomes = []
    for _ in range(runs):
        values = np.where(rng.random(rounds[-1]) < reacting, shape.draw(rng, mean, rounds[-1]), np.nan)
        outcomes.append(_audit(values, shape.measure, rounds, undecided_within))
    return Runs(*map(np.array, zip(*outcomes, strict=True)))


def judge(values: np.ndarray, measure: str, rounds: Sequence[int]) -> tuple[str, bool]:
    """The measure's verdict, and whether the audit stops. NaN stands for an example that does not react."""
    (check,) = (known.check for known in _DEFINITIONS.measures.values() if known.name == measure)
    rules = Judge(_DEFINITIONS, Policy.default(_DEFINITIONS, ["attention"]).model_copy(update={"checks": (check,)}))
    design = Design(
        methods=("attention",),
        checks=(check,),
        rounds=tuple(rounds),
        skipped={},
        score_output=False,
        doubts=(),
        estimates=(),
    )
    measurements = (
        Measurement(0, check, "attention", measure, None if value != value else value) for value in values.tolist()
    )
    (result,) = (result for result in rules.summarise(measurements, design) if result.measure == measure)
    return result.verdict, is_settled(rules, Round(design, Summary([result])))


def _audit(values: np.ndarray, measure: str, rounds: Sequence[int], undecided_within: float) -> tuple[str, int]:
    verdict = "inconclusive"
    for size in rounds:
        leads = values[:size][~np.isnan(values[:size])] - THRESHOLD
        total = leads.sum()
        if total**2 < undecided_within**2 * (leads @ leads - total**2 / max(1, len(leads))):
            continue
        verdict, settled = judge(values[:size], measure, rounds)
        if settled:
            break
    return verdict, size
