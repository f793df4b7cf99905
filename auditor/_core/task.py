"""What a model's output means."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pyarrow as pa
from torch import Tensor

from auditor._core.example import Example
from auditor._core.skill import Skill
from auditor._core.target import Target
from auditor._data.labels import folded
from auditor._util.causes import Cause
from auditor._util.errors import AuditError, unknown_name
from auditor._util.failures import ModelFailed

if TYPE_CHECKING:
    from auditor._core.probe import Probe


@dataclass(frozen=True)
class Task(ABC):
    """Methods and checks ask what a task offers, never which it is."""

    labels: tuple[str, ...] = ()
    _: KW_ONLY
    cutoffs: Mapping[str, float] = field(default_factory=dict, hash=False)  # by label
    only: str | None = None  # the one label whose predictions are audited
    always_chooses: bool = False  # asked about one input, it explains its likeliest label even if that is not served
    name: ClassVar[str]
    exclusive: ClassVar[bool] = False  # each record has exactly one of the labels
    independent: ClassVar[bool] = False  # each label has a probability of its own
    is_score: ClassVar[bool] = False
    per_position: ClassVar[bool] = False  # it has an output for each position, so no position may move
    predicts_text: ClassVar[bool] = False  # its prediction is a piece of the second of two texts
    generates: ClassVar[bool] = False  # its predictions are the statements of an answer that it writes from sources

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

    def serving(self, cutoffs: Mapping[str, float], only: str | None) -> "Task":
        """As the user serves it. They may spell a label as their data would."""
        if (cutoffs or only is not None) and not (self.exclusive or self.independent):
            option = "--cutoff" if cutoffs else "--only-class"
            raise AuditError(
                f"{option} is for a model with classes, and the task is '{self.name}'. "
                "Leave it out; or, if one output stands for two classes, add --task classes."
            )
        named = {self._label(name): probability for name, probability in cutoffs.items()}
        if self.exclusive and len(named) == len(self.labels):
            raise AuditError("With a cutoff for every class, some records would have none. Leave out one class.")
        return replace(self, cutoffs=named, only=None if only is None else self._label(only))

    def _label(self, name: str) -> str:
        alike = [name] if name in self.labels else [label for label in self.labels if folded(label) == folded(name)]
        if len(alike) != 1:
            raise unknown_name("class", name, self.labels)
        return alike[0]

    def having_seen(self, outputs: Iterable[Tensor]) -> "Task":
        """With what the model's `[numbers]` for a few unlike inputs show. They are computed only as they are read."""
        return self

    def among(self, targets: Sequence[Target]) -> int | Cause:
        """Which of a long input's windows gives the prediction."""
        return 0

    def prediction_for(self, edited: Example, probe: "Probe") -> str | None:
        """What a witness shows that the model says after its edit."""
        if isinstance(fresh := probe.predict([edited])[0], ModelFailed):
            raise fresh
        return fresh.target.prediction if isinstance(fresh, Example) else "nothing"

    def tables(self, examples: Sequence[Example]) -> dict[str, pa.Table]:
        """Further files for the report, on these predictions."""
        return {}

    def warnings(self, examples: Sequence[Example]) -> list[str]:
        return []

    @abstractmethod
    def choose(self, example: Example, outputs: Tensor, rng: np.random.Generator) -> Target | Cause:
        """What to explain, from the `[samples, numbers]` outputs for the whole example; or why there is nothing."""

    @abstractmethod
    def named(self, example: Example, label: str) -> Target:
        """That label, in the place of the example's own prediction."""

    @abstractmethod
    def skill(self, examples: Sequence[Example], labels: Sequence[object], probe: "Probe") -> Skill | None:
        """How well the examples are predicted; None if their labels cannot tell. `labels` shows the data's scheme."""
