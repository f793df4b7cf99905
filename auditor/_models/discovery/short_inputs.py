"""Short inputs made of the data's own tokens, on which a model is tried out at load."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from auditor._core.example import Example, ModelInputs
from auditor._core.outputs import SWITCHED_OFF
from auditor._hooks.hooked_module import IDS, Batch
from auditor._models.inputs.columns import COLUMNS
from auditor._models.inputs.words import at_positions
from auditor._models.torch_model import stack

ROWS = 3
_WORDS = (13, 11)


@dataclass(frozen=True)
class ShortInputs:
    """`longer` and `shorter` differ only in length, which tells a tensor's length axes from its others."""

    real: ModelInputs
    longer: list[ModelInputs]
    shorter: list[ModelInputs]
    special: np.ndarray  # flags for the positions of `longer`
    device: torch.device

    @classmethod
    def of(cls, examples: Sequence[Example], limit: int, device: torch.device, is_fixed: bool = False) -> "ShortInputs":
        """Of words drawn at random. With `is_fixed`, all are as long as the first example."""
        pool = np.unique(np.concatenate([other.inputs[IDS][other.content] for other in examples]))
        rng = np.random.default_rng(0)
        sizes = (len(examples[0].content),) * 2 if is_fixed else _WORDS
        return cls._made(examples[0], sizes, limit, device, lambda row, special: rng.choice(pool, len(special)))

    def natural(self, examples: Sequence[Example], limit: int, words: int = _WORDS[0]) -> "ShortInputs":
        """With the examples' own runs of words, and so their sentences, and with their other columns."""
        rows = [examples[number % len(examples)] for number in range(ROWS)]

        def ids_of(row: int, special: np.ndarray) -> np.ndarray:
            texts = [each.inputs[IDS][each.content] for each in (*examples[row:], *examples[:row])]
            ids = np.zeros(len(special), dtype=np.int64)
            ids[~special] = np.resize(np.roll(np.concatenate(texts), -(row // len(examples))), (~special).sum())
            return ids

        sizes = (len(rows[0].content),) * 2 if self.is_fixed else (words, words - max(2, words // 4))
        made = self._made(rows[0], sizes, limit, self.device, ids_of)
        columns = [{name: own for name, own in each.inputs.items() if name == COLUMNS} for each in rows]
        if len({own.shape for each in columns for own in each.values()}) > 1:
            return made
        return replace(made, longer=[inputs | own for inputs, own in zip(made.longer, columns, strict=True)])

    @classmethod
    def _made(
        cls,
        example: Example,
        sizes: tuple[int, ...],
        limit: int,
        device: torch.device,
        ids_of: Callable[[int, np.ndarray], np.ndarray],
    ) -> "ShortInputs":
        excess = max(0, sizes[0] + example.length - len(example.content) - limit)

        def resized(words: int) -> tuple[list[ModelInputs], np.ndarray]:
            repeats = (example.unit_of < 0).astype(int)
            places = np.linspace(0, len(example.content) - 1, words).round(6).astype(int)
            np.add.at(repeats, example.content[places], 1)
            positions = np.repeat(np.arange(example.length), repeats)
            shape, special = at_positions(example.inputs, positions), example.unit_of[positions] < 0
            return [{**shape, IDS: np.where(special, shape[IDS], ids_of(row, special))} for row in range(ROWS)], special

        longer, special = resized(max(min(2, sizes[0]), sizes[0] - excess))
        return cls(example.inputs, longer, resized(max(1, sizes[1] - excess))[0], special, device)

    @property
    def is_fixed(self) -> bool:
        """The model takes no other length."""
        return len(self.longer[0][IDS]) == len(self.shorter[0][IDS])

    def batch(self, all_inputs: list[ModelInputs]) -> Batch:
        return stack(all_inputs, self.device)

    @property
    def all_inputs(self) -> list[ModelInputs]:
        return [self.real, *self.longer, *self.shorter]

    @property
    def one(self) -> Batch:
        return self.batch(self.longer[:1])


def agree(one: Tensor, other: Tensor, tolerance: float = 1e-4) -> bool:
    """Equal up to float32's rounding."""
    if one.shape != other.shape:
        return False
    one, other = _in_play(one, other)
    return bool((one - other).abs().max() <= tolerance * max(1.0, float(one.abs().max())))


def agree_closely(one: Tensor, other: Tensor) -> bool:
    """For rows that differ little, as an untrained model's do, the differences must agree too."""
    if one.shape != other.shape:
        return False
    one, other = _in_play(one, other)
    rounding = 4e-6 * max(0.1, float(one.abs().max()))
    spread = float((one - one.mean(0)).abs().max())
    return agree(one, other) and bool((one - other).abs().max() <= rounding + 0.01 * spread)


def _in_play(one: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    """Without classes that are switched off in both, whose size would excuse any difference in the rest."""
    off = [each < each.amax(-1, keepdim=True) - SWITCHED_OFF / 2 for each in (one, other)]
    return one.masked_fill(off[0] & off[1], 0), other.masked_fill(off[0] & off[1], 0)
