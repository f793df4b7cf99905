"""The `Model` for every module that reads token ids."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from auditor._core.batching import length_of
from auditor._core.example import Example, ModelInputs
from auditor._core.hooks import Hooks
from auditor._core.model import Model, Traits
from auditor._hooks.fast_linear import PACKED_BYTES
from auditor._hooks.hooked_module import HookedModule
from auditor._hooks.rough_linear import ROUGH_LINEARS, has_large_layers, suited_precision
from auditor._models.discovery.attention import Choice
from auditor._models.discovery.read_out import HEADS, QUERIES, Experiment, rows_by_rule
from auditor._models.discovery.self_checks import jittered
from auditor._models.discovery.served import Served
from auditor._models.discovery.weights_in_use import sha256_in_use
from auditor._models.dropout import with_dropout
from auditor._models.inputs.padding import to_longest
from auditor._models.torch_model import TorchModel, stack
from auditor._util.errors import AuditError


class _Enough(BaseException):
    """Ends a forward pass early. Not an `Exception`, which the model might catch."""


@dataclass
class TextModel(TorchModel):
    traits: Traits
    hooked: HookedModule
    device: torch.device
    served: Served
    attention: Choice
    width: int  # of its output, for a row or for each position
    takes_log: bool  # the output is probabilities, and the logits behind them were not found
    pad_id: int

    def __post_init__(self) -> None:
        self.module = self.hooked.module

    def outputs(self, rows: Sequence[ModelInputs], hooks: Hooks) -> Tensor:
        outputs = self.hooked.run(stack(to_longest(rows, self.pad_id), self.device), hooks).cpu().double()
        expected = self.width * (length_of(rows[0]) if self.traits.task.per_position else 1)
        if outputs.shape[1] != expected:
            raise AuditError(
                f"The width of the model's output differs between inputs: {outputs.shape[1]} where {expected} was due. "
                "Let it return the same classes for every input, or pick them out with `call=` in auditor.wrap."
            )
        return (self._logits_of(outputs) if self.takes_log else outputs)[:, None]

    def located(self, example: Example) -> Example:
        target, read_out = example.target, self.attention.read_out
        if self.attention.row_per_label:
            heads = range(self.hooked.sites[-1].heads)
            own = self._experiment(example, HEADS).those_that_matter(heads, target.column)
            target = replace(target, heads=tuple(own))
        if not target.positions:
            rows = rows_by_rule(read_out, example.unit_of >= 0)
            found = self._experiment(example, QUERIES).those_that_matter(rows) if read_out == "found" else []
            target = replace(target, positions=tuple(found or rows))
        return replace(self._as_far_as_weighed(example), target=target)

    def _as_far_as_weighed(self, example: Example) -> Example:
        """No weight can be moved to a word that the model cuts off or drops."""
        if not self.hooked.sites or self.hooked.sites[-1].keys == "positions":
            return example
        read = np.isin(np.arange(example.length), self.hooked.positions(stack([example.inputs], self.device))[0].cpu())
        unit_of = np.where(read, example.unit_of, -1)
        return example if read.all() or unit_of.max() < 0 else replace(example, attended=(example.units, unit_of))

    def with_module(self, module: nn.Module) -> Model:
        return replace(self, hooked=replace(self.hooked, module=module, replay=None, fast_linear=None))

    def rounded(self, precision: str | None) -> Model | None:
        precision = precision or suited_precision(self.device)
        if not (precision and self.traits.layers and has_large_layers(self.module)):
            return None
        hooked = replace(self.hooked, fast_linear=ROUGH_LINEARS[precision](PACKED_BYTES))
        # Padding would change the last digits, which rounding then magnifies.
        return replace(self, hooked=hooked, traits=replace(self.traits, precision=precision, pads=False))

    def weights_sha256(self) -> str:
        return sha256_in_use(self.hooked, self.served.reals[0].batch)

    def confirm(self) -> None:
        self.served.confirm(self.hooked)

    def _experiment(self, example: Example, axis: int) -> Experiment:
        batch = stack([example.inputs], self.device)
        trials = [(batch, Hooks(prefix=self.hooked.record(batch)))]
        if axis == HEADS:  # the row of a label may have nothing but zeros to pool
            trials.append((batch, Hooks(jittered)))
        return Experiment(self.hooked, len(self.hooked.sites) - 1, axis, trials)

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
