"""Evidence that the model is untrained or was loaded wrongly. A verdict on such a model would be about another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from math import log

import numpy as np

from auditor._checks.estimates import Estimates
from auditor._core.model import Example
from auditor._core.outputs import log_odds
from auditor._core.probe import Probe
from auditor._core.sample import Sample
from auditor._data.labels import label_text, match_labels
from auditor._engine import scores
from auditor._engine.hits import HITS
from auditor._results.judge import Doubt
from auditor._stats.calibration import auroc
from auditor._util.failures import isolating

FIRST, MOST = 32, 512  # records. The larger sample is predicted only if the first leaves a doubt
FEWEST = 20
NEAR_CHANCE = 0.2  # of the way from chance to perfect
CLEARLY_GOOD = 0.6
_FAR_BETTER = 0.25
_MANY_UNKNOWN, _MANY_MISCASED = 0.3, 0.05
_FEWEST_OF_A_CLASS = 5
_CHECK = "Check that it is trained, and that the tokenizer and the labels are its own"


@dataclass(frozen=True)
class Skill:
    """How far the predictions are from chance (0) toward perfect (1), and the doubt that this leaves."""

    value: float
    doubt: Doubt | None = None


def find_doubts(sample: Sample, probe: Probe, estimates: Estimates) -> list[Doubt]:
    examples = list(islice(sample.waiting, MOST))
    on_labels = _of_ranking(estimates) if "chance_map" in estimates.facts else _of_labels(sample, probe)
    return [doubt for doubt in (_of_vocabulary(examples), on_labels) if doubt]


def _of_vocabulary(examples: Sequence[Example]) -> Doubt | None:
    tokens = sum(len(example.content) for example in examples)
    unknown, miscased = (sum(getattr(each, name) for each in examples) / tokens for name in ("unknown", "miscased"))
    if miscased > max(_MANY_MISCASED, unknown / 2):
        return Doubt(
            "miscased",
            f"{miscased:.0%} of the tokens are unknown to the model only because of their capitals. "
            "Let the tokenizer lower-case the text, as it did in training",
        )
    if unknown > _MANY_UNKNOWN:
        return Doubt(
            "unknown-tokens",
            f"{unknown:.0%} of the tokens are unknown to the model. Check that the tokenizer and the data are its own",
        )
    return None


def _of_ranking(estimates: Estimates) -> Doubt | None:
    (row,), chance = (row for row in estimates.rows if row["measure"] == "map"), estimates.facts["chance_map"]
    if row["n"] < FEWEST or _beyond(row["value"], chance) >= NEAR_CHANCE:
        return None
    return Doubt(
        "near-chance",
        f"MAP is {row['value']:.2f}, near chance ({chance:.2f}). "
        "Check that the model is trained, and that questions and answers are not swapped",
    )


def _of_labels(sample: Sample, probe: Probe) -> Doubt | None:
    labelled = [each for each in sample.waiting if label_text(each.record.label)][:MOST]
    skill = None
    for size in (FIRST, MOST) if len(labelled) > FIRST else (FIRST,):
        aimed = [each for each in probe.predict(labelled[:size]) if isinstance(each, Example)]
        skill = _skill(aimed, [each.record.label for each in labelled], probe)
        if skill and skill.value >= CLEARLY_GOOD and not skill.doubt:
            break
    return skill.doubt if skill else None


def _skill(examples: Sequence[Example], labels: Sequence[object], probe: Probe) -> Skill | None:
    """None where the labels can show nothing."""
    task = probe.traits.task
    if task == "classes":
        return _of_classes(examples, labels, probe)
    if task == "score":
        values = [float(probe.reference(example)) for example in examples]
        found = scores.agreement(values, [example.record.label for example in examples], not probe.traits.ranks)
        if found is None:
            return None
        problem = (
            "vary far less than the labels, and do not follow them" if found.narrow else "do not follow the labels"
        )
        doubt = Doubt(
            "near-chance",
            f"the scorer looks untrained: its scores {problem} (rank correlation {found.correlation:.2f}). "
            "If those are not its labels, use --label-field none",
        )
        return Skill(found.strength, doubt if found.narrow or found.strength < NEAR_CHANCE else None)
    hits, chance = HITS[task](examples, probe.traits.labels)
    if len(hits) < FEWEST:
        return None
    right = float(np.mean(hits))
    doubt = Doubt("near-chance", f"the model is right {right:.0%} of the time, near chance ({chance:.0%}). {_CHECK}")
    return Skill(_beyond(right, chance), doubt if _beyond(right, chance) < NEAR_CHANCE else None)


def _of_classes(examples: Sequence[Example], labels: Sequence[object], probe: Probe) -> Skill | None:
    from scipy.optimize import linear_sum_assignment  # slow to import

    classes = probe.traits.labels
    match = match_labels(labels, classes)
    examples = [example for example in examples if match.class_of(example.record.label) is not None]
    truths = np.array([match.class_of(example.record.label) for example in examples], dtype=int)
    # With one class in the data, a model that is wrong cannot be told from data that is hard.
    if len(truths) < FEWEST or len(truths) - np.bincount(truths).max() < _FEWEST_OF_A_CLASS:
        return None
    shares = np.zeros((len(classes),) * 2)
    np.add.at(shares, (truths, np.array([example.target for example in examples])), 1 / len(truths))
    accuracy, chance = np.trace(shares), shares.sum(0) @ shares.sum(1)
    logs = np.array([probe.reference(example).log_softmax(-1).numpy() for example in examples])
    ranked = auroc(logs, truths)
    assert ranked is not None
    # A good detector of something rare may seldom put it above even odds, so the order of its scores counts too.
    skill = Skill(max(_beyond(accuracy, chance), 2 * ranked[1][0] - 1))

    order = linear_sum_assignment(shares.T, maximize=True)[1]
    reordered, by_chance = np.trace(shares[order]), shares[order].sum(0) @ shares[order].sum(1)
    if reordered >= accuracy + _FAR_BETTER and _beyond(reordered, by_chance) >= 2 * NEAR_CHANCE:
        spelled = {number: text for text, number in sorted(match.classes.items(), reverse=True)}
        names = ",".join(spelled.get(number, classes[number]) for number in order)
        remedy = f"Give --labels {names}" if len(classes) <= 6 else "Give --labels in the order of the model's outputs"
        text = f"accuracy is {accuracy:.0%}, but {reordered:.0%} under another order of the labels. {remedy}"
        return replace(skill, doubt=Doubt("label-order", text, of_weakness=False))
    if skill.value >= NEAR_CHANCE or _were_flagged(examples, probe):
        return skill
    return replace(
        skill, doubt=Doubt("near-chance", f"accuracy is {accuracy:.0%}, near chance ({chance:.0%}). {_CHECK}")
    )


def _were_flagged(examples: Sequence[Example], probe: Probe) -> bool:
    """Whether the model itself chose these records, which then say nothing of its accuracy.

    A detector gives its class to nearly all of them, and not to a word picked from them at random.
    A model that has collapsed onto one class gives it to both.
    """

    def one_unit_each(group: Sequence[Example]) -> list[float]:
        keeps = [probe.rng(e, "one unit").permutation(len(e.units))[None] == 0 for e in group]
        return [float(effect.shift[0]) for effect in probe.hide(group, keeps)]

    for number in {example.target for example in examples} if len(probe.traits.labels) > 2 else (0, 1):
        aimed = [replace(example, target=number) for example in examples[: 2 * FIRST]]
        whole = np.array([float(log_odds(probe.reference(example), number)) for example in aimed])
        shifts = isolating(aimed, one_unit_each)
        alone = [odds + shift for odds, shift in zip(whole, shifts, strict=True) if isinstance(shift, float)]
        if alone and np.median(alone) < min(log(2), np.quantile(whole, 0.05) - log(2)):
            return True
    return False


def _beyond(value: float, chance: float) -> float:
    return float((value - chance) / (1 - chance)) if chance < 1 else 1.0
