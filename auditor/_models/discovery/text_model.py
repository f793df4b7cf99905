"""The `Model` for every module that reads token ids."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from auditor._core.model import Edit, Example, ModelInputs, Traits
from auditor._hooks.hooked_module import BLANK, IDS, Batch, HookedModule
from auditor._models.inputs.words import PAIR_IDS
from auditor._models.targets.tasks import Task


def stack(all_inputs: list[ModelInputs], device: torch.device) -> Batch:
    return {
        name: torch.from_numpy(np.stack([inputs[name] for inputs in all_inputs])).to(device) for name in all_inputs[0]
    }


def at_positions(inputs: ModelInputs, positions: np.ndarray) -> ModelInputs:
    return {name: values if name == PAIR_IDS else values[positions] for name, values in inputs.items()}


def masked(inputs: ModelInputs, positions: np.ndarray, mask_id: int | None) -> ModelInputs:
    """With no mask id, the embeddings are zeroed instead."""
    if mask_id is None:
        return {**inputs, BLANK: positions}
    return {**inputs, IDS: np.where(positions, mask_id, inputs[IDS])}


def one_token(inputs: ModelInputs, token: int, blank: bool) -> ModelInputs:
    """Stands in for an empty input, on which most modules raise."""
    single = {**at_positions(inputs, np.zeros(1, dtype=int)), IDS: np.array([token])}
    return {**single, BLANK: np.ones(1, dtype=bool)} if blank else single


class _Enough(BaseException):
    """Ends a forward pass early. Not an `Exception`, which the model might catch."""


@dataclass(frozen=True)
class TextModel:
    traits: Traits
    hooked: HookedModule
    task: Task
    device: torch.device
    read_out: str  # which rows of the last layer the head reads: first, last, words or mean
    takes_log: bool  # the output is probabilities, and the logits behind them were not found
    mask_id: int | None
    baseline_id: int | None
    empty: tuple[int, bool]  # arguments of `one_token`

    def hidden(self, example: Example, keep: np.ndarray) -> ModelInputs:
        kept = np.append(keep, True)[example.unit_of]  # a special token's -1 picks the added True
        if self.traits.hide == "mask":
            return example.inputs if kept.all() else masked(example.inputs, ~kept, self.mask_id)
        return at_positions(example.inputs, kept) if kept.any() else one_token(example.inputs, *self.empty)

    def baseline(self, example: Example) -> ModelInputs:
        return masked(example.inputs, example.unit_of >= 0, self.baseline_id)

    def forward(self, all_inputs: list[ModelInputs], edit: Edit | None = None) -> Tensor:
        outputs = self.hooked.run(stack(all_inputs, self.device), edit).cpu().double()
        return self._logits_of(outputs) if self.takes_log else outputs

    def embeddings(self, inputs: ModelInputs) -> tuple[Tensor, ...]:
        found = []

        def keep(number: int, embedded: Tensor) -> Tensor:
            found.append(embedded.detach())
            if number == len(self.hooked.lookups) - 1:
                raise _Enough
            return embedded

        with suppress(_Enough):
            self.forward([inputs], Edit(keep))
        return tuple(found)

    def aim(self, example: Example, output: Tensor, rng: np.random.Generator) -> Example | str:
        rows: Any = {"first": [0], "last": [example.length - 1], "words": example.content.tolist()}
        read_rows = tuple(rows.get(self.read_out, range(example.length)))
        return self.task.aim(replace(example, read_rows=read_rows), output, rng)

    def logits(self, example: Example, outputs: Tensor) -> Tensor:
        return self.task.logits(example, outputs)

    def prefix(self, inputs: ModelInputs, site: int) -> Any:
        return self.hooked.record(stack([inputs], self.device)) if site == len(self.hooked.sites) - 1 else None

    def _logits_of(self, probabilities: Tensor) -> Tensor:
        limits = torch.finfo(torch.float32)
        if probabilities.shape[1] == 1 or self.task.name == "multi-label":
            return probabilities.clamp(limits.tiny, 1 - limits.eps / 2).logit()
        return probabilities.clamp(min=limits.tiny).log()
