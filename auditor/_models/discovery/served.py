"""Holds the auditor's way of running a model to the model's own, on real records."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from auditor._core.example import Example
from auditor._core.hooks import Hooks
from auditor._hooks.hooked_module import Batch, HookedModule
from auditor._hooks.state import State
from auditor._models.discovery.self_checks import is_quantised
from auditor._models.discovery.short_inputs import agree
from auditor._models.inputs.subwords import SubwordEncoder
from auditor._models.loaded import TextModule
from auditor._models.torch_model import stack
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed

_FIRST, _TRIED = 2, 3


@dataclass(frozen=True)
class Real:
    example: Example
    batch: Batch
    output: Tensor


class Served:
    """What the model gives for a few records, called as its own library or the user's own code calls it."""

    def __init__(self, loaded: TextModule, plain: HookedModule, device: torch.device) -> None:
        self._loaded, self.plain, self._device = loaded, plain, device
        self.reals: list[Real] = []
        # In int8, another order of adding can tip a number into the next step.
        self._tolerance = 0.1 if is_quantised(plain.module) else 1e-4

    @classmethod
    def of(
        cls, loaded: TextModule, plain: HookedModule, device: torch.device, examples: Sequence[Example], found: State
    ) -> "Served":
        """`found` is the module before any pass. If passes change what it computes, each is undone from now on."""

        def asked(hooked: HookedModule) -> Served:
            served = cls(loaded, hooked, device)
            served.add(examples, _FIRST)
            served.add_longest(examples)
            return served

        used = asked(plain)
        if not found.has_changed:
            return used
        after = State(plain.module)
        found.restore()
        fresh = asked(replace(plain, restores=True))
        if not fresh.is_matched_by(used):
            return fresh
        after.restore()
        return used

    def add(self, examples: Iterable[Example], count: int) -> None:
        """The first few that the model can read."""
        wanted = len(self.reals) + count
        for example in examples:
            if len(self.reals) < wanted:
                with suppress(ModelFailed, MemoryError):
                    if (output := self._own_output(example)).isfinite().all():
                        self.reals.append(Real(example, stack([example.inputs], self._device), output))

    def add_longest(self, examples: Iterable[Example]) -> None:
        known = max((real.example.length for real in self.reals), default=0)
        longer = sorted((each for each in examples if each.length > known), key=lambda each: -each.length)
        self.add(longer[:_TRIED], 1)

    def is_matched_by(self, other: "Served") -> bool:
        pairs = zip(self.reals, other.reals, strict=False)
        return len(self.reals) == len(other.reals) and all(self._agree(one.output, two.output) for one, two in pairs)

    def differing(self, hooked: HookedModule, hooks: Hooks | None = None) -> Real | None:
        """The first record for which the auditor's way gives something else."""
        whole = replace(hooked, logits_at=None)
        return self._first_unlike(lambda real: whole.run(real.batch, hooks))

    def require(self, hooked: HookedModule) -> None:
        if real := self.differing(hooked):
            raise AuditError(
                f"For record {real.example.record.row}, the model's own output is not what the auditor gets from it, "
                "so nothing measured could be trusted. If its forward pass changes the module, or is compiled or "
                "scripted, load a plain module in a --loader."
            )

    def confirm(self, hooked: HookedModule) -> None:
        if real := self._first_unlike(lambda real: self._own_output(real.example)) or self.differing(hooked):
            raise AuditError(
                f"The model's output for record {real.example.record.row} changed during the audit, so the results "
                "are of no one model. Keep its forward pass, and any other code, from changing its weights or settings."
            )

    def _first_unlike(self, output_of: Callable[[Real], Tensor]) -> Real | None:
        return next((real for real in self.reals if not self._agree(real.output, output_of(real))), None)

    def _agree(self, one: Tensor, other: Tensor) -> bool:
        return agree(one, other, self._tolerance)

    def _own_output(self, example: Example) -> Tensor:
        plain, own, encoder = self.plain, self._loaded.served, self._loaded.encoder
        if own is not None and isinstance(encoder, SubwordEncoder):
            plain = replace(plain, call=lambda *_: own(encoder.as_served(example)), fill=1)
        return plain.run(stack([example.inputs], self._device)).clone()
