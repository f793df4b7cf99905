"""One class for each record. The predicted class is explained."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import log

import numpy as np
import torch
from torch import Tensor

from auditor._core.example import Example
from auditor._core.outputs import log_odds, mean_of_samples, two_classes
from auditor._core.probe import Probe
from auditor._core.skill import CHECK_THE_MODEL, NEAR_CHANCE, Skill, beyond_chance
from auditor._core.target import Target
from auditor._core.task import Task
from auditor._data.labels import match_labels
from auditor._models.targets.shared import can_tell, offset_of
from auditor._results.design import Doubt
from auditor._stats.calibration import auroc
from auditor._util.causes import Cause
from auditor._util.failures import isolating

_FAR_BETTER = 0.25
_TRIED_ALONE = 64
_NEAR_CHANCE = Cause("near-chance", "accuracy is {accuracy:.0%}, near chance ({chance:.0%})", remedy=CHECK_THE_MODEL)
_OTHER_ORDER = Cause(
    "label-order",
    "accuracy is {accuracy:.0%}, but {reordered:.0%} under another order of the labels",
    "user",
    remedy="Give --labels {names}",
)


@dataclass(frozen=True)
class ClassTarget(Target):
    def logits(self, outputs: Tensor) -> Tensor:
        return two_classes(outputs[:, 0]) if outputs.shape[1] == 1 else outputs


class Classes(Task):
    name = "classes"
    exclusive = True

    @classmethod
    def of(cls, width: int, labels: tuple[str, ...] | None, context_segment: int = 0) -> Task:
        return super().of(max(2, width), labels)  # one logit stands for two classes

    def choose(self, example: Example, outputs: Tensor, rng: np.random.Generator) -> Target | Cause:
        logits = ClassTarget().logits(outputs)
        mean = logits[0] if len(logits) == 1 else mean_of_samples(logits[None])[0]
        past = {
            number: float(log_odds(mean, number)) + offset
            for number, offset in enumerate(self._offsets)
            if offset is not None
        }
        if past and max(past.values()) > 0:
            best = max(past, key=past.__getitem__)
        else:
            best = int(mean.index_fill(0, torch.tensor(list(past), dtype=torch.long), -torch.inf).argmax())
        return ClassTarget(self.labels[best], best, offsets=tuple(offset or 0.0 for offset in self._offsets))

    @cached_property
    def _offsets(self) -> tuple[float | None, ...]:
        """For each class with a cutoff, what moves that to even odds."""
        return tuple(offset_of(self.cutoffs.get(label)) for label in self.labels) if self.cutoffs else ()

    def named(self, example: Example, label: str) -> Target:
        return replace(example.target, prediction=label, index=self.labels.index(label))

    def skill(self, examples: Sequence[Example], labels: Sequence[object], probe: Probe) -> Skill | None:
        from scipy.optimize import linear_sum_assignment  # slow to import

        match = match_labels(labels, self.labels)
        examples = [example for example in examples if match.class_of(example.record.label) is not None]
        truths = np.array([match.class_of(example.record.label) for example in examples], dtype=int)
        if not can_tell(truths):
            return None
        shares = np.zeros((len(self.labels),) * 2)
        np.add.at(shares, (truths, np.array([example.target.index for example in examples])), 1 / len(truths))
        accuracy, chance = _agreement(shares)
        ranked = auroc(np.array([probe.reference(example).log_softmax(-1).numpy() for example in examples]), truths)
        assert ranked is not None
        # A good detector of something rare may seldom put it above even odds, so the order of its scores counts too.
        value = max(beyond_chance(accuracy, chance), 2 * ranked[1][0] - 1)

        order = linear_sum_assignment(shares.T, maximize=True)[1]
        reordered, by_chance = _agreement(shares[order])
        if reordered >= accuracy + _FAR_BETTER and beyond_chance(reordered, by_chance) >= 2 * NEAR_CHANCE:
            spelled = {number: text for text, number in sorted(match.classes.items(), reverse=True)}
            names = shlex.quote(",".join(spelled.get(number, self.labels[number]) for number in order))
            advice = names if len(order) <= 6 else "in the order of the model's outputs"
            return Skill(value, Doubt(_OTHER_ORDER.of(accuracy=accuracy, reordered=reordered, names=advice)))
        if value < NEAR_CHANCE and self._were_flagged(examples[:_TRIED_ALONE], accuracy, probe):
            return Skill(value)
        return Skill.of(value, _NEAR_CHANCE.of(accuracy=accuracy, chance=chance))

    def _were_flagged(self, examples: Sequence[Example], accuracy: float, probe: Probe) -> bool:
        """Whether the model itself chose these records, which then say nothing of its accuracy.

        A detector gives its class to nearly all of them, and not to a word picked from them at random.
        A model that has collapsed onto one class gives it to both.
        """

        def one_unit_each(group: Sequence[Example]) -> list[float]:
            keeps = [probe.rng(e, "one unit").permutation(len(e.units))[None] == 0 for e in group]
            return [float(effect.shift[0]) for effect in probe.hide(group, keeps)]

        for number in {example.target.index for example in examples} if len(self.labels) > 2 else (0, 1):
            toward = [replace(example, target=self.named(example, self.labels[number])) for example in examples]
            whole = np.array([probe.margin(example) for example in toward])
            shifts = isolating(toward, one_unit_each)
            alone = [odds + shift for odds, shift in zip(whole, shifts, strict=True) if isinstance(shift, float)]
            if not alone:
                continue
            # Where every record has that class, some may lie just past even odds.
            unanimous = all(example.target.index == number for example in examples)
            raised = np.median(alone) < min(log(2), np.quantile(whole, 0.5 if unanimous else 0.05) - log(2))
            # An unsure model raises it by less, but then the labels mostly agree.
            mostly_right = unanimous and beyond_chance(accuracy, 1 / len(self.labels)) >= NEAR_CHANCE
            if raised or (mostly_right and np.quantile(alone, 0.25) < 0):
                return True
        return False


def _agreement(shares: np.ndarray) -> tuple[float, float]:
    """The accuracy of a confusion matrix, and that of chance with the same margins."""
    return float(np.trace(shares)), float(shares.sum(0) @ shares.sum(1))
