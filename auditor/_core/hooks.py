"""Named tensors inside a model, which can be read or replaced. A model need offer none of them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor


@dataclass(frozen=True)
class Site:
    """A place where attention weights are computed."""

    name: str
    pooled: bool  # one weighting of the positions, rather than one for each position
    heads: int
    gates: bool = False  # each weight lies between 0 and 1 on its own; they are no distribution
    outside: bool = False  # some weight may rest on what is no position of the input, such as padding
    tied: bool = False  # the weights cannot be set one by one, as those of a sentence's words cannot
    cross: bool = False  # its queries are the target's own tokens, and no positions of the input


# Takes a site's number, its weights and the scores behind them, both [rows, heads, queries, keys].
# Returns the weights to go on with. A pooled site has one query.
AttentionHook = Callable[[int, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Hooks:
    """What to read or replace during one forward pass. To read a tensor, return it unchanged."""

    # Takes the embedding's number (a few models have several) and `[rows, positions, width]`.
    embeddings: Callable[[int, Tensor], Tensor] | None = None
    attention: AttentionHook | None = None
    sites: Collection[int] = ()
    prefix: Any = None  # from `Model.prefix`; every row must then be those same inputs
    contributions: Callable[[Tensor], Tensor] | None = None  # takes an additive model's `[rows, samples, positions]`
    states: Callable[[int, Tensor], None] | None = None  # is shown each layer's number and `[rows, positions, width]`
    as_written: bool = False  # with no speed-up, since the caller watches the module itself


# Gives the hooks for one pass, and a function that afterwards returns what they read for each row.
Reader = Callable[[Sequence[Site]], tuple[Hooks, Callable[[], Sequence[Any]]]]
