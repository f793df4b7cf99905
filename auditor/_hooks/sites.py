"""The calls that embed the input or weigh it, and their tensors in the standard layout."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from auditor._hooks.mode import Call
from auditor._hooks.placement import Arrangement, cells_of, gathered, used_width
from auditor._util.failures import ModelFailed

# What a site's keys are: the input's own positions; the cells that the model put them in; or, in a
# hierarchy, the words of each sentence, the sentences, or both.
Keys = Literal["positions", "cells", "words", "sentences", "words and sentences"]


@dataclass(frozen=True)
class Lookup:
    """An embedding of the input's ids."""

    call: Call
    time_major: bool = False
    followed: Arrangement | None = None  # if its indices are not the ids as they were given
    looped: bool = False  # every call from its place looks up a part of them

    def standard(self, embedded: Tensor, rows: int, length: int) -> Tensor:
        if self.time_major:
            return embedded.reshape(length, rows, -1).transpose(0, 1)
        return embedded.reshape(rows, length, -1)

    def native(self, standard: Tensor, like: Tensor) -> Tensor:
        return (standard.transpose(0, 1) if self.time_major else standard).reshape(like.shape).contiguous()


@dataclass(frozen=True)
class Layer:
    """A submodule whose output has a state for each position."""

    name: str
    axes: tuple[int, int, int]  # the order that gives rows, positions, width


@dataclass(frozen=True)
class Weights:
    """A tensor with a weight for each of the input's positions."""

    call: Call
    name: str
    axes: tuple[int, ...]  # the order that gives rows, heads, queries if any, keys
    has_queries: bool
    heads: int
    keys: Keys = "positions"
    gates: bool = False
    looped: bool = False  # every call from its place weighs one more line
    returned_by: frozenset[str] = frozenset()  # submodules' names; "" is the whole model
    added_query: bool = False  # the head reads a token that the model put in front, so only that row counts
    words: "Weights | None" = None  # the lower level, where `keys` has both
    inert: bool = False  # one of those two levels never reaches the output

    @property
    def pooled(self) -> bool:
        return self.added_query or not self.has_queries

    @property
    def is_nested(self) -> bool:
        return self.keys not in ("positions", "cells")

    def standard(self, tensor: Tensor, rows: int) -> Tensor:
        ordered = tensor.permute(self.axes)
        keys = ordered.shape[-1]
        return ordered.reshape(rows, -1, keys if self.has_queries else 1, keys)

    def native(self, standard: Tensor, like: Tensor) -> Tensor:
        ordered = standard.to(like).reshape([like.shape[axis] for axis in self.axes])
        return ordered.movedim(tuple(range(like.ndim)), self.axes).contiguous()

    def at_positions(self, of_cells: Tensor, positions: Tensor, length: int) -> Tensor:
        """Without what rests on padding. A position that the model cut off has no weight."""
        cells = cells_of(fitted(positions.flatten(1), of_cells.shape[-1]), length)
        keyed = gathered(of_cells, cells, 3)
        return keyed[:, :, :1] if self.pooled else gathered(keyed, cells, 2)

    def at_cells(self, edited: Tensor, real: Tensor, positions: Tensor) -> Tensor:
        """The reverse. Padding keeps its weight."""
        positions = fitted(positions.flatten(1), real.shape[-1])
        if self.pooled:
            return torch.cat([gathered(edited.to(real), positions, 3, real[:, :, :1]), real[:, :, 1:]], 2)
        spread = gathered(gathered(edited.to(real), positions, 3), positions, 2)
        placed = positions >= 0
        return torch.where(placed[:, None, :, None] & placed[:, None, None], spread, real)


def fitted(positions: Tensor, keys: int) -> Tensor:
    """Unpacking a sequence drops the padding at its end."""
    if not used_width(positions) <= keys <= positions.shape[-1]:
        raise ModelFailed("On this input, the model's attention is not over the tokens that it looked up.")
    return positions[..., :keys]
