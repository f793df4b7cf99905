"""What a model's output means."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from torch import Tensor

from auditor._core.example import Example
from auditor._core.skill import Skill
from auditor._core.target import Target
from auditor._util.causes import Cause
from auditor._util.errors import AuditError

if TYPE_CHECKING:
    from auditor._core.probe import Probe


@dataclass(frozen=True)
class Task(ABC):
    """Methods and checks ask what a task offers, never which it is."""

    labels: tuple[str, ...] = ()
    name: ClassVar[str]
    exclusive: ClassVar[bool] = False  # each record has exactly one of the labels
    independent: ClassVar[bool] = False  # each label has a probability of its own
    is_score: ClassVar[bool] = False
    per_position: ClassVar[bool] = False  # it has an output for each position, so no position may move
    predicts_text: ClassVar[bool] = False  # its prediction is a piece of the second of two texts

    @classmethod
    def of(cls, width: int, labels: tuple[str, ...] | None, context_segment: int = 0) -> "Task":
        """For a model with `width` outputs for each row, or for each position."""
        if labels is not None and len(labels) != width:
            raise AuditError(f"{len(labels)} labels were given, but the model has {width} classes. Name each of them.")
        return cls(labels or tuple(str(number) for number in range(width)))

    @classmethod
    def _require_width(cls, width: int, needed: int) -> None:
        if width != needed:
            raise AuditError(
                f"The task '{cls.name}' needs {needed} output, and the model has {width}. "
                "Set --task, or pick one output with `call=` in a loader."
            )

    @abstractmethod
    def choose(self, example: Example, outputs: Tensor, rng: np.random.Generator) -> Target | Cause:
        """What to explain, from the `[samples, numbers]` outputs for the whole example; or why there is nothing."""

    @abstractmethod
    def named(self, example: Example, label: str) -> Target:
        """That label, in the place of the example's own prediction."""

    @abstractmethod
    def skill(self, examples: Sequence[Example], labels: Sequence[object], probe: "Probe") -> Skill | None:
        """How well the examples are predicted; None if their labels cannot tell. `labels` shows the data's scheme."""
