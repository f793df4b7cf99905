"""Any number of labels for each record. One of the predicted labels is explained, against its absence."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from auditor._core.example import Example
from auditor._core.outputs import two_classes
from auditor._core.probe import Probe
from auditor._core.skill import Skill
from auditor._core.target import Target
from auditor._core.task import Task
from auditor._data.labels import match_labels
from auditor._models.targets.shared import items_of, offset_of, skill_of_hits
from auditor._util.causes import Cause

_ALWAYS_ON = 0.9
_NO_LABEL = Cause("no-label", "the model predicts no label for it{besides}")


@dataclass(frozen=True)
class LabelTarget(Target):
    label: int = 0

    @property
    def reads(self) -> Hashable:
        return self.label

    @property
    def column(self) -> int:
        return self.label

    def logits(self, outputs: Tensor) -> Tensor:
        return two_classes(outputs[:, self.label])


@dataclass(frozen=True)
class MultiLabel(Task):
    always_on: tuple[int, ...] = ()  # labels that say nothing of any one input
    name = "multi-label"
    independent = True

    @cached_property
    def _offsets(self) -> Tensor:
        return torch.tensor([offset_of(self.cutoffs.get(label)) or 0.0 for label in self.labels], dtype=torch.float64)

    def having_seen(self, outputs: Iterable[Tensor]) -> Task:
        on = torch.ones(len(self.labels), dtype=torch.bool)
        for logits in outputs:
            if not (on := on & (logits + self._offsets > 0)).any():
                break
        return replace(self, always_on=tuple(on.nonzero().flatten().tolist()))

    def choose(self, example: Example, outputs: Tensor, rng: np.random.Generator) -> Target | Cause:
        """The label that is furthest past its cutoff."""
        margins = outputs[0] + self._offsets
        if self.only is not None and margins[self.labels.index(self.only)] > 0:
            return self.named(example, self.only)
        margins[list(self.always_on)] = -torch.inf
        if margins.max() <= 0 and not self.always_chooses:
            constant = ", ".join(self.labels[number] for number in self.always_on[:3])
            return _NO_LABEL.of(besides=constant and f", besides those that it always gives ({constant})")
        return self.named(example, self.labels[int(margins.argmax())])

    def named(self, example: Example, label: str) -> Target:
        number = self.labels.index(label)
        return LabelTarget(label, 1, offsets=(0.0, float(self._offsets[number])), label=number)

    def skill(self, examples: Sequence[Example], labels: Sequence[object], probe: Probe) -> Skill | None:
        """The explained label is one of the record's."""
        given = [items_of(example.record.label) for example in examples]
        if all(len(items) == len(self.labels) and set(items) <= {0, 1} for items in given):  # a flag for each label
            truths = [{label for label, flag in zip(self.labels, items, strict=True) if flag} for items in given]
        else:
            match = match_labels([item for items in given for item in items], self.labels)
            truths = [
                {self.labels[at] for item in items if (at := match.class_of(item)) is not None} for items in given
            ]
        counts = Counter(label for truth in truths for label in truth)
        # A label that nearly every record has is right whatever the model reads.
        telling = [
            (example.target.prediction, truth)
            for example, truth in zip(examples, truths, strict=True)
            if truth and counts[example.target.prediction] <= _ALWAYS_ON * len(truths)
        ]
        counts = Counter(label for _, truth in telling for label in truth)
        chance = sum(counts[predicted] for predicted, _ in telling) / max(1, len(telling)) ** 2
        return skill_of_hits([predicted in truth for predicted, truth in telling], chance)
