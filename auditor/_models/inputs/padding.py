"""For a module that is served with every input padded to one length, and for rows that share a pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import nn

from auditor._core.example import Example, ModelInputs
from auditor._hooks.hooked_module import IDS, MASK
from auditor._models.inputs.encoders import HELD, Encoder


@dataclass(frozen=True)
class Padding:
    length: int = 0  # 0 states that inputs are never padded
    token: int = 0
    left: bool = False

    def of_example(self, example: Example) -> Example:
        return replace(example, inputs=self.of_inputs(example.inputs), unit_of=self._filled(example.unit_of, -1))

    def of_inputs(self, inputs: ModelInputs) -> ModelInputs:
        return {
            name: values if name in HELD else self._filled(values, self.token if name == IDS else 0)
            for name, values in inputs.items()
        }

    def _filled(self, values: np.ndarray, filler: int) -> np.ndarray:
        if (missing := self.length - len(values)) <= 0:
            return values
        return np.pad(values, (missing, 0) if self.left else (0, missing), constant_values=filler)


def to_longest(rows: Sequence[ModelInputs], token: int) -> Sequence[ModelInputs]:
    lengths = {len(row[IDS]) for row in rows}
    if len(lengths) == 1:
        return rows
    return [Padding(max(lengths), token).of_inputs(row | {MASK: np.ones_like(row[IDS])}) for row in rows]


def pad_id_of(module: nn.Module, encoder: Encoder) -> int | None:
    if encoder.pad_id is not None:
        return encoder.pad_id
    tables = (part for part in module.modules() if isinstance(part, nn.Embedding))
    return next((table.padding_idx for table in tables if table.padding_idx is not None), None)
