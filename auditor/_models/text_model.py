"""The `Model` for every module that reads token ids."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from auditor._core.example import Example, ModelInputs
from auditor._core.hooks import Hooks
from auditor._core.model import Model, Traits
from auditor._hooks.hooked_module import HookedModule
from auditor._models.dropout import with_dropout
from auditor._models.torch_model import TorchModel, stack


class _Enough(BaseException):
    """Ends a forward pass early. Not an `Exception`, which the model might catch."""


@dataclass
class TextModel(TorchModel):
    traits: Traits
    hooked: HookedModule
    device: torch.device
    read_out: str  # which rows of the last layer the head reads: first, last, words or mean
    takes_log: bool  # the output is probabilities, and the logits behind them were not found

    def __post_init__(self) -> None:
        self.module = self.hooked.module

    def outputs(self, rows: Sequence[ModelInputs], hooks: Hooks) -> Tensor:
        outputs = self.hooked.run(stack(rows, self.device), hooks).cpu().double()
        return (self._logits_of(outputs) if self.takes_log else outputs)[:, None]

    def read_positions(self, example: Example) -> Iterable[int]:
        rows = {"first": [0], "last": [example.length - 1], "words": example.content.tolist()}
        return rows.get(self.read_out, range(example.length))

    def embeddings(self, inputs: ModelInputs) -> tuple[Tensor, ...]:
        found = []

        def keep(number: int, embedded: Tensor) -> Tensor:
            found.append(embedded.detach())
            if number == len(self.hooked.lookups) - 1:
                raise _Enough
            return embedded

        with suppress(_Enough):
            self.outputs([inputs], Hooks(keep))
        return tuple(found)

    def prefix(self, inputs: ModelInputs, site: int) -> Any:
        return self.hooked.record(stack([inputs], self.device)) if site == len(self.hooked.sites) - 1 else None

    def with_dropout(self, samples: int, example: Example) -> Model | None:
        return with_dropout(
            replace(self, hooked=replace(self.hooked, no_dropout=False)), self, self.device, samples, example
        )

    def _logits_of(self, probabilities: Tensor) -> Tensor:
        limits = torch.finfo(torch.float32)
        if probabilities.shape[1] == 1 or self.traits.task.independent:
            return probabilities.clamp(limits.tiny, 1 - limits.eps / 2).logit()
        return probabilities.clamp(min=limits.tiny).log()
