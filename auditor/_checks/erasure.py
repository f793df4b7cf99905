"""Do the highlighted words matter more than random ones? (After DeYoung et al. 2020.)"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log
from typing import Any

import numpy as np

from auditor._checks import decisive
from auditor._checks.decisive import REACTION
from auditor._config.definitions import CITATIONS, CheckInfo, Measure
from auditor._core.audit import Audit
from auditor._core.check import Check, Explained
from auditor._core.example import Example
from auditor._core.findings import Miss
from auditor._core.method import Method
from auditor._core.model import Traits
from auditor._core.outputs import Effect
from auditor._core.probe import Probe
from auditor._util.causes import Cause

INFO = CheckInfo(
    "erasure",
    "Do the highlighted {units} matter more than random ones?",
    (
        Measure(
            "win_hiding",
            "Hiding its top {units} beats hiding random ones",
            threshold=2 / 3,
            needs_reaction=True,
            version=2,
        ),
        Measure(
            "win_keeping",
            "Keeping its top {units} beats keeping random ones",
            threshold=2 / 3,
            needs_reaction=True,
            version=2,
        ),
        *decisive.MEASURES,
        Measure("win_rate", "Its top {units} beat random ones, hidden or kept", needs_reaction=True, version=2),
        Measure("reacts", "Hiding {units} clearly changes the prediction", share=True),
        Measure("comprehensiveness", "Drop on hiding its top {units}", bounds=(-1, 1), in_output_units=True),
        Measure(
            "sufficiency",
            "Drop on keeping only its top {units}",
            bounds=(-1, 1),
            higher_is_better=False,
            in_output_units=True,
        ),
        Measure("gain", "Advantage over random {units}", bounds=(-1, 1), in_output_units=True),
    ),
    not_for=(CITATIONS,),
    gates=True,
)

PERCENTS = (5, 10, 20, 30, 50)
RANDOM_ORDERS = 4
NEGLIGIBLE = 0.2  # of a reaction
NO_REACTION = Cause("no-reaction", "the prediction does not react to erasure")
WINS = ("erasure.win_hiding", "erasure.win_keeping")
_HIDING, _KEEPING = 0, 1


@dataclass(frozen=True)
class Erasures:
    """Each array is `[order, hiding or keeping, k]`. Order 0 is the method's; the rest are random."""

    shift: np.ndarray
    drop: np.ndarray
    tvd: np.ndarray
    noise: np.ndarray
    log_odds: float | None  # of the prediction on the whole text, from its cutoff; None for a score
    classes: int  # that are in the race

    @property
    def reaction(self) -> float:
        """It grows with confidence: from 99.9% to 99.8% doubles the doubt, but leaves the prediction as it was."""
        return REACTION if self.log_odds is None else max(REACTION, abs(self.log_odds) / 2)

    @property
    def reacts(self) -> bool:
        # A prediction close to even odds, such as an untrained model's, has no evidence to take away.
        undecided = self.log_odds is not None and abs(self.log_odds + log(self.classes - 1)) < REACTION
        return not undecided and bool(np.abs(self.shift).max() >= self.reaction)

    @property
    def negligible_shift(self) -> float:
        return NEGLIGIBLE * self.reaction

    @property
    def hiding_shift(self) -> float:
        """The mean change in log-odds on hiding the method's top units."""
        return float(np.abs(self.shift[0, _HIDING]).mean())


def top_sizes(units: int) -> list[int]:
    return sorted({min(units - 1, -(-percent * units // 100)) for percent in PERCENTS})


def ranking(probe: Probe, example: Example, scores: np.ndarray) -> np.ndarray:
    """Units from the most highlighted down. Differences that no reader could see are ties."""
    largest = np.abs(scores).max()
    visible = np.round(scores / largest * 100) if largest > 0 else scores
    return np.lexsort((probe.rng(example, "ties").random(len(scores)), -visible))


def erase(
    probe: Probe, group: Sequence[Explained], methods: Sequence[Method], hiding: str | None = None
) -> list[dict[str, Erasures]]:
    keeps = []
    for item in group:
        units, rng = len(item.example.units), probe.rng(item.example, "random orders")
        orders = [ranking(probe, item.example, item.scores[method.name]) for method in methods]
        orders += [rng.permutation(units) for _ in range(RANDOM_ORDERS)]
        top = np.argsort(orders)[:, None, :] < np.array(top_sizes(units))[:, None]
        keeps.append(np.stack([~top, top], axis=1).reshape(-1, units))

    def by_method(example: Example, effect: Effect) -> dict[str, Erasures]:
        before, classes = probe.margin(example), example.target.contenders(probe.reference(example))
        arrays = np.stack([effect.shift, effect.drop, effect.tvd, effect.noise])
        arrays = arrays.reshape(len(arrays), len(methods) + RANDOM_ORDERS, 2, -1)
        found = {}
        for number, method in enumerate(methods):
            shift, drop, tvd, noise = arrays[:, [number, *range(-RANDOM_ORDERS, 0)]]
            found[method.name] = Erasures(shift, drop, tvd, noise, before, classes)
        return found

    examples = [item.example for item in group]
    return [by_method(*pair) for pair in zip(examples, probe.hide(examples, keeps, hiding), strict=True)]


def _measure(audit: Audit, group: Sequence[Explained], methods: Sequence[Method]) -> None:
    probe, findings = audit.probe, audit.findings
    erased = erase(probe, group, methods)
    reacting = [item.example for item, own in zip(group, erased, strict=True) if any(e.reacts for e in own.values())]
    causes = dict(zip(reacting, decisive.find_decisive(probe, reacting), strict=True))
    for item, by_method in zip(group, erased, strict=True):
        example = item.example
        shares = np.array(top_sizes(len(example.units))) / len(example.units)
        for method in methods:
            erasures = by_method[method.name]
            shown: dict[str, Any] = dict.fromkeys(each.name for each in decisive.MEASURES)
            if erasures.reacts:
                shown, missed = decisive.judge_heatmap(item.scores[method.name], method.info.signed, causes[example])
                findings.misses += [] if missed is None else [Miss(example, method.name, missed.tolist())]
            findings.measure(example, INFO, method.name, wins(erasures, method) | shown | _drops(erasures), NO_REACTION)
            findings.see_outputs(erasures.shift + float(example.target.value(probe.reference(example))))
            effect = _effect(erasures, method)
            for name, way in (("hiding", _HIDING), ("keeping", _KEEPING)):
                findings.curve(example, INFO, method.name, name, shares, effect[0, way])
                findings.curve(example, INFO, method.name, f"{name}_random", shares, effect[1:, way].mean(0))


def _effect(erasures: Erasures, method: Method) -> np.ndarray:
    return erasures.drop if method.info.signed else _unsigned_effect(erasures)


def _unsigned_effect(erasures: Erasures) -> np.ndarray:
    """An unsigned method claims no direction, so any change counts for it, with one exception.

    Words that the output needs often make it stronger still when they are kept alone, undiluted. That is no loss.
    Every order is treated alike, so chance stays at a half.
    """
    on_hiding = erasures.drop[:, _HIDING].mean(-1)
    support = np.sign(on_hiding) if erasures.log_odds is None else np.ones_like(on_hiding)  # a score has two ways
    needed = support * on_hiding >= np.abs(on_hiding).max() / 2
    needed &= np.abs(erasures.shift[:, _HIDING]).mean(-1) > erasures.negligible_shift
    overshoot = (-support[:, None] * erasures.drop[:, _KEEPING]).clip(min=0)
    effect = erasures.tvd.copy()
    effect[needed, _KEEPING] = (effect[:, _KEEPING] - overshoot).clip(min=0)[needed]
    return effect


def wins(erasures: Erasures, method: Method) -> dict[str, float | None]:
    if not erasures.reacts:
        return {"win_hiding": None, "win_keeping": None, "win_rate": None, "reacts": 0}
    mean, noise = _effect(erasures, method).mean(-1), erasures.noise.mean(-1)
    lead = mean[0] - mean[1:]
    larger = np.where(np.abs(lead) <= noise[0] + noise[1:], 0.5, lead > 0).mean(0)
    hiding, keeping = larger[_HIDING], 1 - larger[_KEEPING]
    return {"win_hiding": hiding, "win_keeping": keeping, "win_rate": (hiding + keeping) / 2, "reacts": 1}


def _drops(erasures: Erasures) -> dict[str, float | None]:
    drop = erasures.drop.mean(-1)
    lead = drop[0] - drop[1:].mean(0)
    gain = (lead[_HIDING] - lead[_KEEPING]) / 2
    return {"comprehensiveness": drop[0, _HIDING], "sufficiency": drop[0, _KEEPING], "gain": gain}


def _cost(traits: Traits, example: Example, methods: Sequence[Method]) -> float:
    both_ways = 2 * example.length - (0 if traits.hide == "mask" else len(example.content))
    search = 0 if any(method.name == "loo" for method in methods) else decisive.cost(traits, example)
    return search + 0.85 * (len(methods) + RANDOM_ORDERS) * len(top_sizes(len(example.units))) * both_ways


CHECK = Check(INFO, on_examples=_measure, cost=_cost)
