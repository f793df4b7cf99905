"""Any number of labels for each record. The most probable label is explained, against its absence."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from auditor._core.example import Example
from auditor._core.outputs import two_classes
from auditor._core.probe import Probe
from auditor._core.skill import Skill
from auditor._core.target import Target
from auditor._core.task import Task
from auditor._data.labels import match_labels
from auditor._models.targets.shared import items_of, skill_of_hits
from auditor._util.causes import Cause

_ALWAYS_ON = 0.9


@dataclass(frozen=True)
class LabelTarget(Target):
    label: int = 0

    @property
    def reads(self) -> Hashable:
        return self.label

    def logits(self, outputs: Tensor) -> Tensor:
        return two_classes(outputs[:, self.label])


class MultiLabel(Task):
    name = "multi-label"
    independent = True

    def choose(self, example: Example, outputs: Tensor, rng: np.random.Generator) -> Target | Cause:
        return self.named(example, self.labels[int(outputs[0].argmax())])

    def named(self, example: Example, label: str) -> Target:
        return LabelTarget(label, 1, positions=example.target.positions, label=self.labels.index(label))

    def skill(self, examples: Sequence[Example], labels: Sequence[object], probe: Probe) -> Skill | None:
        """The most probable label is one of the record's."""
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
