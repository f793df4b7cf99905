"""Runs the user's module on a batch of series, while torch calls inside it are read or replaced."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from auditor._core.example import ModelInputs
from auditor._hooks.hooked_module import as_failure, first_tensor
from auditor._hooks.mode import Call, Handler, HookMode
from auditor._models.inputs.cells import CELLS, STEPS
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed

LENGTHS = ("lengths", "length", "lens", "seq_lengths", "seq_lens", "input_lengths")
EXTRAS = ("mask", *LENGTHS)


@dataclass(frozen=True)
class Calling:
    call: Callable[..., Any]
    extras: tuple[str, ...]  # the names that it takes besides the series
    unused_mask: str | None

    @property
    def takes_mask(self) -> bool:
        return "mask" in self.extras


@dataclass(frozen=True)
class Batch:
    values: Tensor  # [rows, steps, variables], measured from what stands for a missing one; 0 where missing
    observed: Tensor
    lengths: Tensor

    @property
    def rows(self) -> int:
        return len(self.values)

    @property
    def steps(self) -> int:
        return self.values.shape[1]

    def of(self, values: Tensor) -> "Batch":
        return replace(self, values=values)

    def picked(self, rows: Sequence[int]) -> "Batch":
        return Batch(self.values[list(rows)], self.observed[list(rows)], self.lengths[list(rows)])


@dataclass(frozen=True)
class Runner:
    module: nn.Module
    calling: Calling
    fill: Tensor  # for each variable, what stands for a missing value; it may be NaN
    origin: Tensor  # the same, with a typical value in the place of NaN
    fewest_rows: int = 1  # 2 for a module that squeezes a single row away
    logits_at: Call | None = None  # the softmax or sigmoid that it ends with

    def batch(self, rows: Sequence[ModelInputs]) -> Batch:
        cells = torch.from_numpy(np.stack([inputs[CELLS] for inputs in rows])).view(len(rows), -1, len(self.fill))
        cells = cells.to(self.fill)
        lengths = [int(inputs[STEPS][0]) if STEPS in inputs else cells.shape[1] for inputs in rows]
        return Batch((cells - self.origin).masked_fill(cells.isnan(), 0), ~cells.isnan(), torch.tensor(lengths))

    def filled_rows(self, batch: Batch) -> int:
        return max(batch.rows, self.fewest_rows)

    def result(
        self, batch: Batch, kinds: Collection[str] = (), handler_for: Callable[[Call], Handler | None] = lambda _: None
    ) -> Any:
        """Whatever the module returns."""
        batch = batch.picked([0, 0]) if batch.rows < self.fewest_rows else batch
        series = torch.where(batch.observed, batch.values + self.origin, self.fill)
        # Packing wants its lengths on the CPU.
        extras = {name: batch.observed.to(series) if name == "mask" else batch.lengths for name in self.calling.extras}
        mode = HookMode(kinds, handler_for, keep_gradients=torch.is_grad_enabled())
        try:
            with mode if kinds or torch.is_grad_enabled() else nullcontext():
                return self.calling.call(self.module, series, **extras)
        except AuditError:
            raise
        except Exception as error:
            given = f"series of the shape {list(series.shape)}: rows, steps and variables"
            remedy = "Give auditor.wrap_series `pad_to=` for a fixed number of steps, or `call=` for another shape."
            raise as_failure(error, given, remedy) from error

    def run(
        self,
        batch: Batch,
        handlers: Mapping[Call, Handler] | None = None,
        also: Collection[str] = (),
        handler_for: Callable[[Call], Handler | None] = lambda _: None,
    ) -> Tensor:
        """`[rows, numbers]`. Each call in `handlers` must be made; `handler_for` is asked about the kinds in `also`."""
        waiting, logits = dict(handlers or {}), []

        def keep_logits(result: Tensor, source: Tensor) -> Tensor:
            logits.append(source)
            return result

        if self.logits_at:
            waiting[self.logits_at] = keep_logits
        kinds = {*also, *(call.kind for call in waiting)}
        result = self.result(batch, kinds, lambda call: waiting.pop(call, None) or handler_for(call))
        if waiting:
            call = next(iter(waiting))
            raise ModelFailed(f"The model's {call.kind} at {call.file}:{call.line} does not run on every input.")
        output, rows = logits[0] if logits else first_tensor(result), self.filled_rows(batch)
        if not output.numel() or output.numel() % rows:
            raise ModelFailed(
                f"The model gives {output.numel()} numbers for {rows} series. "
                "Let `call=` in auditor.wrap_series return one row of logits for each."
            )
        return output.reshape(rows, -1)[: batch.rows]


def alike(one: Tensor, other: Tensor, tolerance: float = 1e-5) -> bool:
    if one.numel() != other.numel():
        return False
    one, other = one.detach().flatten().double(), other.detach().flatten().double()
    return bool((one - other).abs().max() <= tolerance * max(1.0, float(one.abs().max())))
