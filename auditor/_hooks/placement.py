"""Where a model has put the input's ids, after padding, cutting, reshaping or splitting them."""

from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from auditor._util.failures import ModelFailed

MOST_ADDED = 4  # distinct ids that a model adds: padding, and marks of a start or an end
Line = tuple[int, ...]


@dataclass(frozen=True)
class Arrangement:
    """How a table of indices is read as `[rows, lines, cells]`. A line is a sentence, a chunk or the whole text."""

    time_major: bool = False
    backwards: bool = False
    added: frozenset[int] = frozenset()

    def positions(self, ids: Tensor, indices: Tensor, taken: Tensor | None = None) -> Tensor:
        """For each cell, the position of the input whose id it holds, or -1. `taken` has those of earlier tables."""
        lines = self.as_lines(indices, len(ids))
        earlier = [[]] * len(ids) if taken is None else taken.flatten(1).tolist()
        rows = zip(ids.tolist(), (lines.flip(-1) if self.backwards else lines).tolist(), earlier, strict=True)
        placed = [_placed(tuple(own), tuple(map(tuple, cells)), tuple(was), self.added) for own, cells, was in rows]
        found = torch.tensor(placed, device=indices.device)
        return found.flip(-1) if self.backwards else found

    def as_lines(self, indices: Tensor, rows: int) -> Tensor:
        ordered = indices.movedim(0, -1) if self.time_major else indices
        return ordered.reshape(rows, -1, ordered.shape[-1])

    def as_indices(self, lines: Tensor, like: Tensor) -> Tensor:
        if self.time_major:
            return lines.reshape(*like.shape[1:], like.shape[0]).movedim(-1, 0)
        return lines.reshape(like.shape)


@dataclass
class Placement:
    """What one pass has looked up so far."""

    ids: Tensor
    arrangement: Arrangement
    positions: Tensor | None = None  # [rows, lines, cells]
    strays: set[int] = field(default_factory=set)  # the ids in cells that are no position's

    def add(self, indices: Tensor) -> Tensor:
        """For each of the indices, its place among all the rows' ids, or -1."""
        found = self.arrangement.positions(self.ids, indices, self.positions)
        self.strays.update(self.arrangement.as_lines(indices, len(self.ids))[found < 0].unique().tolist())
        if len(self.strays) > MOST_ADDED:
            raise ModelFailed("The model rearranges this input's ids in a way that cannot be followed.")
        self.positions = found if self.positions is None else joined([self.positions, found], -1)
        starts = torch.arange(len(found), device=found.device)[:, None, None] * self.ids.shape[1]
        return self.arrangement.as_indices(torch.where(found < 0, -1, found + starts), indices)


def joined(parts: list[Tensor], filler: float, width: int = 0) -> Tensor:
    """Lines of unequal widths, one below another."""
    width = max(width, *(part.shape[-1] for part in parts))
    return torch.cat([F.pad(part, (0, width - part.shape[-1]), value=filler) for part in parts], 1)


def cells_of(positions: Tensor, length: int) -> Tensor:
    """From each cell's position, `[rows, cells]`, to each position's cell, `[rows, length]`; -1 for none."""
    cells = torch.arange(positions.shape[1], device=positions.device).expand_as(positions)
    return positions.new_full((len(positions), length + 1), -1).scatter(1, positions % (length + 1), cells)[:, :-1]


def gathered(values: Tensor, index: Tensor, axis: int, otherwise: Tensor | float = 0.0) -> Tensor:
    """`values` along `axis`, in the order of each row's `index`; `otherwise` where that is -1."""
    shape = [len(index), *[1] * (values.ndim - 1)]
    shape[axis] = -1
    index = index.reshape(shape)
    return torch.where(index >= 0, values.take_along_dim(index.clamp(min=0), axis), otherwise)


def used_width(positions: Tensor) -> int:
    """Of the lines, without the padding that ends them all."""
    filled = (positions >= 0).flatten(0, -2).any(0).nonzero()
    return int(filled[-1]) + 1 if len(filled) else 0


@lru_cache(maxsize=256)
def _placed(ids: Line, lines: tuple[Line, ...], taken: Line, added: frozenset[int]) -> list[list[int]]:
    free: list[int | None] = list(ids)
    for position in (each for each in taken if each >= 0):
        free[position] = None
    cursor, placed = max(taken, default=-1) + 1, []
    for line in lines:
        # Lines usually come in the text's order, which tells like sentences apart. Some models sort them.
        found = _matched(free, cursor, line, added)
        if any(position < 0 and cell not in added for position, cell in zip(found, line, strict=True)):
            found = min(found, _matched(free, 0, line, added), key=lambda each: each.count(-1))
        for position in (each for each in found if each >= 0):
            free[position] = None
        cursor = max(found) + 1 or cursor
        placed.append(found)
    return placed


def _matched(free: list[int | None], start: int, line: Line, added: frozenset[int]) -> list[int]:
    found = [-1] * len(line)
    for first, cell, size in SequenceMatcher(None, free[start:], line, autojunk=False).get_matching_blocks():
        if not added.issuperset(line[cell : cell + size]):  # padding may have the id of an unknown word
            found[cell : cell + size] = range(start + first, start + first + size)
    return found
