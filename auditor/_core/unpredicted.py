"""A label that is not the prediction is explained against all the rest, from the side on which the model stands."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from torch import Tensor
from torch.nn.functional import pad

from auditor._core.example import Example
from auditor._core.outputs import SWITCHED_OFF, log_odds, two_classes
from auditor._core.probe import Probe
from auditor._core.target import Target
from auditor._core.task import Task

NOT = "not "  # before the label, it names the other side


@dataclass(frozen=True)
class RestTarget(Target):
    """Of exclusive classes, any but one."""

    without: int = 0

    @property
    def reads(self) -> Hashable:
        return NOT, self.without

    @property
    def column(self) -> int:
        return self.without

    def logits(self, outputs: Tensor) -> Tensor:
        """As wide as any other target's, so that their rows can share a pass. All but two classes are switched off."""
        sides = two_classes(-log_odds(outputs, self.without))
        return pad(sides, (0, outputs.shape[1] - 2), value=-SWITCHED_OFF)


def has_sides(task: Task) -> bool:
    """Whether each label has a probability for the whole input."""
    return task.exclusive or task.independent


def about(probe: Probe, examples: Sequence[Example], labels: Sequence[str]) -> list[Example]:
    """Each example with its label for a target, or that label's absence if the model does not give it."""
    task, pairs = probe.traits.task, list(zip(examples, labels, strict=True))
    if task.exclusive:
        return probe.adopt([replace(each, target=_rest(each.target, task.labels, label)) for each, label in pairs])
    named = probe.adopt([replace(each, target=_located(task.named(each, label), each)) for each, label in pairs])
    return [
        each
        if (probe.margin(each) or 0) > 0
        else replace(each, target=replace(each.target, prediction=NOT + label, index=0))
        for each, label in zip(named, labels, strict=True)
    ]


def _rest(target: Target, labels: Sequence[str], label: str) -> Target:
    if isinstance(target, RestTarget):
        return target
    number = labels.index(label)
    offsets = (target.offsets[number], *[0.0] * (len(labels) - 1)) if target.offsets else ()
    return RestTarget(NOT + label, 1, positions=target.positions, heads=target.heads, offsets=offsets, without=number)


def _located(target: Target, example: Example) -> Target:
    return replace(target, positions=example.target.positions)
