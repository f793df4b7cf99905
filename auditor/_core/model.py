"""What methods and checks may know about a model.

Every experiment either scores variants of an example, or reads or replaces a named tensor. A family of
models implements those two, and each method and check is written once for all families.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from torch import Tensor, nn

from auditor._core.example import Example, ModelInputs
from auditor._core.hooks import Hooks, Site
from auditor._core.input_kind import InputKind
from auditor._core.target import Target
from auditor._core.task import Task
from auditor._util.causes import Cause

# A module's mode, torch's flags and its random state belong to the whole process, so threads take turns.
TURN = threading.RLock()


@dataclass(frozen=True)
class Traits:
    """What a model offers. Each `no_...` is None, or why something is missing."""

    task: Task
    kind: InputKind
    sites: tuple[Site, ...] = ()  # in call order; `attention` shows the last
    no_attention: Cause | None = None
    no_editing: Cause | None = None
    no_gradients: Cause | None = None
    no_weights: Cause | None = None  # why they cannot be drawn again
    coarse: Cause | None = None  # why many erasures will tie, which withholds a fail
    additive: bool = False  # its logit is a sum of one term for each position, which `Hooks` can reach
    samples: int = 0  # of a stochastic model's noise
    # What its work costs:
    longest: int | None = None  # the most positions whose attention fits in memory
    max_rows: int | None = None  # in one forward pass
    batch_tokens: int = 2048  # what fits in one
    light_positions: bool = False  # a position costs far less than a token does
    pads: bool = False  # rows of unequal lengths may share a pass. Hooks then see padding after each row's end
    precision: str = "float32"
    resumes: bool = False  # an edit of the last site re-runs only what follows it
    samples_are_rows: bool = False  # each sample costs a whole pass
    speedups: tuple[str, ...] = ()  # those in use, for the report

    @property
    def hide(self) -> str:
        return next(iter(self.kind.hidings))

    @property
    def layers(self) -> tuple[int, ...]:
        """The sites that are a transformer's layers."""
        return tuple(number for number, site in enumerate(self.sites) if not site.pooled)

    @property
    def is_cross(self) -> bool:
        """Whether its attention runs from the target to the input, and not within the input."""
        return any(site.cross for site in self.sites)


@dataclass
class Provenance:
    """What the report says about the model."""

    name: str
    kind: str
    facts: dict[str, Any] = field(default_factory=dict)  # hashes, the revision, what was detected
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Model(ABC):
    """Verified once, and then good for as long as it is kept. The rows of one call are alike, unless it `pads`."""

    traits: Traits
    module: nn.Module

    @abstractmethod
    def in_use(self) -> AbstractContextManager[None]:
        """Encloses every call, in any thread. Afterwards the module is as it was found."""

    @abstractmethod
    def predict(
        self, examples: Sequence[Example], rngs: Sequence[np.random.Generator], hooks: Hooks
    ) -> list[tuple[Target, Tensor] | Cause]:
        """Each example's target with its `[samples, classes]` logits, or why it has nothing to explain."""

    @abstractmethod
    def score(self, rows: Sequence[ModelInputs], targets: Sequence[Target], hooks: Hooks | None = None) -> Tensor:
        """The `[rows, samples, classes]` logits of each row's own target, as float64 on the CPU."""

    @abstractmethod
    def embeddings(self, inputs: ModelInputs) -> tuple[Tensor, ...]:
        """`[1, positions, width]` for each embedding of the input; nearly every model has one."""

    def located(self, example: Example) -> Example:
        """With the rows of the last attention that its target is read from."""
        positions = example.target.positions or tuple(range(example.length))
        return replace(example, target=replace(example.target, positions=positions))

    @abstractmethod
    def redrawn(self, rng: np.random.Generator) -> "Model":
        """A copy with every weight drawn again."""

    def weights_sha256(self) -> str | None:
        """The same however the module was loaded. None if no heatmap can be fitted to its states."""
        return None

    def confirm(self) -> None:  # noqa: B027
        """Refuses a model that no longer gives what it gave before the audit."""

    def prefix(self, inputs: ModelInputs, site: int) -> Any:
        """The work before an attention site, to be reused by edits of it; or None."""
        return None

    def rounded(self, precision: str | None) -> "Model | None":
        """The same with fewer bits, by default those that suit the device. None if that would save nothing."""
        return None

    def with_dropout(self, samples: int, example: Example) -> "Model | None":
        """The same model with its dropout on, or None if that changes nothing."""
        return None
