"""What methods and checks may know about a model.

Every experiment either hides some units, or reads or replaces a named tensor. A family of models
implements those two, and each method and check is written once for all families.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from torch import Tensor

from auditor._data import Record

ModelInputs = dict[str, np.ndarray]  # one row of input. Rows of equal shapes are stacked; none is ever padded
# In a stochastic model's feed: the seed of its noise, and the number of samples. Perturbed copies inherit it.
NOISE = "noise"


@dataclass(frozen=True)
class Unit:
    """What a reader sees highlighted: a slice of the text (segment 0) or of its pair (1), or a cell of a series."""

    text: str
    segment: int
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Example:
    record: Record
    inputs: ModelInputs
    units: tuple[Unit, ...]
    unit_of: np.ndarray  # for each position of the input, its unit; -1 for a special token
    truncated: bool = False
    unknown: int = 0  # positions that the vocabulary does not cover
    miscased: int = 0  # those of them that it would cover in lower case
    steps: int = 0  # of a time series
    # Set by `Model.aim`, once the model has made its prediction:
    target: int = 0
    prediction: str = ""
    target_span: tuple[int, int] | None = None  # where in the text an entity or an answer is
    focus: tuple[tuple[int, int], ...] = ()  # the (position, class) pairs that make up the prediction
    read_rows: tuple[int, ...] = ()  # the positions whose attention the head reads

    @property
    def length(self) -> int:
        return len(self.unit_of)

    @property
    def content(self) -> np.ndarray:
        return np.flatnonzero(self.unit_of >= 0)

    @cached_property
    def as_attended(self) -> "Example":
        """With the attention's keys for positions. In a series those are steps, and the observed ones are units."""
        if not self.steps:
            return self
        observed = sorted({unit.start for unit in self.units})
        unit_of = np.full(self.steps, -1)
        unit_of[observed] = range(len(observed))
        return replace(self, units=tuple(Unit("", 0, step, step + 1) for step in observed), unit_of=unit_of, steps=0)

    def per_unit(self, per_position: np.ndarray) -> np.ndarray:
        content = self.content
        return np.bincount(self.unit_of[content], per_position[content], len(self.units))


@dataclass(frozen=True)
class Site:
    """A place where attention weights are computed."""

    name: str
    pooled: bool  # one weighting of the positions, rather than one per position
    heads: int
    gates: bool = False  # each weight lies between 0 and 1 on its own; they are no distribution


@dataclass(frozen=True)
class Traits:
    """What a model offers. Each `no_...` is None, or the reason that something is missing."""

    task: str
    labels: tuple[str, ...]
    hide: str
    sites: tuple[Site, ...]  # in call order; `attention` shows the last
    no_attention: str | None = None
    no_editing: str | None = None
    no_gradients: str | None = None
    max_rows: int | None = None  # per forward pass
    batch_tokens: int = 2048  # what fits in a forward pass
    resumes: bool = False  # whether an edit of the last site re-runs only what follows it
    ranks: bool = False  # its scores only order the answers, and are on no label's scale
    series: bool = False  # it reads time series, and its logit is a sum of the cells' contributions
    samples: int = 0  # of a stochastic model's noise. Its outputs for a row are those of each sample, side by side
    samples_are_rows: bool = False  # each sample costs a whole pass

    @property
    def layers(self) -> tuple[int, ...]:
        """The sites that are self-attention layers."""
        return tuple(number for number, site in enumerate(self.sites) if not site.pooled)


# Takes a site's number, its weights and the scores behind them, both [rows, heads, queries, keys].
# Returns the weights to go on with. A pooled site has one query.
AttentionEdit = Callable[[int, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Edit:
    """Tensors to read or replace during one forward pass. To read one, return it unchanged."""

    # Takes the embedding's number (a few models have several) and `[rows, positions, width]`.
    embeddings: Callable[[int, Tensor], Tensor] | None = None
    attention: AttentionEdit | None = None
    sites: Collection[int] = ()
    prefix: Any = None  # from `Model.prefix`; every row must then be that same inputs
    contributions: Callable[[Tensor], Tensor] | None = None  # takes `[rows, samples, positions]` of a series


@dataclass
class Provenance:
    """What the report says about the model."""

    name: str
    kind: str
    facts: dict[str, Any] = field(default_factory=dict)  # hashes, the revision, what was detected
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Model(Protocol):
    @property
    def traits(self) -> Traits: ...

    def hidden(self, example: Example, keep: np.ndarray) -> ModelInputs:
        """The example with only the units in `keep` (a flag per unit) left."""

    def baseline(self, example: Example) -> ModelInputs:
        """The example with every unit masked."""

    def forward(self, all_inputs: list[ModelInputs], edit: Edit | None = None) -> Tensor:
        """The model's own outputs for feeds of equal shape, as float64 on the CPU."""

    def embeddings(self, inputs: ModelInputs) -> tuple[Tensor, ...]:
        """`[1, positions, width]` for each embedding of the input; nearly every model has one."""

    def aim(self, example: Example, output: Tensor, rng: np.random.Generator) -> Example | str:
        """Chooses what to explain from the output for the whole example, or says why there is nothing."""

    def logits(self, example: Example, outputs: Tensor) -> Tensor:
        """`[rows, classes]` for the aimed example, or `[rows, 1]` for a score. Samples are averaged."""

    def prefix(self, inputs: ModelInputs, site: int) -> Any:
        """The work before an attention site, to be reused by edits of it; or None."""
