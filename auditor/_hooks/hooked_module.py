"""Where a module's embeddings and attention are, and how to run it with them exposed."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from auditor._core.devices import is_out_of_memory
from auditor._core.hooks import Hooks
from auditor._core.outputs import SWITCHED_OFF
from auditor._core.precision import default_dtype
from auditor._hooks.fast_linear import FastLinear
from auditor._hooks.mode import Call, Handler, HookMode, Narrowing
from auditor._hooks.replay import Prefix, ReplayPlan
from auditor._hooks.state import State
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed, described

Batch = dict[str, Tensor]
IDS = "input_ids"
BLANK = "blank"  # flags the positions whose embedding is replaced by zeros


@dataclass(frozen=True)
class Lookup:
    """An embedding of the input's ids."""

    call: Call
    time_major: bool

    def standard(self, embedded: Tensor, rows: int, length: int) -> Tensor:
        if self.time_major:
            return embedded.reshape(length, rows, -1).transpose(0, 1)
        return embedded.reshape(rows, length, -1)

    def native(self, standard: Tensor, like: Tensor) -> Tensor:
        return (standard.transpose(0, 1) if self.time_major else standard).reshape(like.shape).contiguous()


@dataclass(frozen=True)
class Weights:
    """A tensor that sums to 1 over the input's positions."""

    call: Call
    name: str
    axes: tuple[int, ...]  # the order that gives rows, heads, queries if any, keys
    pooled: bool
    heads: int

    def standard(self, tensor: Tensor, rows: int) -> Tensor:
        ordered = tensor.permute(self.axes)
        keys = ordered.shape[-1]
        return ordered.reshape(rows, -1, 1 if self.pooled else keys, keys)

    def native(self, standard: Tensor, like: Tensor) -> Tensor:
        ordered = standard.to(like).reshape([like.shape[axis] for axis in self.axes])
        return ordered.movedim(tuple(range(like.ndim)), self.axes).contiguous()


@dataclass(frozen=True)
class HookedModule:
    module: nn.Module
    call: Callable[[nn.Module, Batch], Any]
    max_rows: int | None = 1  # distinct rows in one pass
    fill: int = 1  # smaller batches are filled up to this by repeating a row
    no_dropout: bool = False
    restores: bool = False  # a pass changes how the module computes, so each is undone
    dtype: torch.dtype = torch.float32  # of the tensors that its code makes
    logits_at: Call | None = None  # the final softmax or sigmoid, whose input is read in place of the output
    lookups: tuple[Lookup, ...] = ()
    sites: tuple[Weights, ...] = ()
    narrowing: Narrowing | None = None
    replay: ReplayPlan | None = None
    fast_linear: FastLinear | None = None

    def filled(self, batch: Batch) -> Batch:
        return {name: _fill(tensor, self.fill) for name, tensor in batch.items() if name != BLANK}

    def invoke(self, batch: Batch) -> Any:
        """The one call of the model's own code. What that raises is the model's failure, and no bug of ours."""
        state = State(self.module) if self.restores else None
        try:
            with default_dtype(self.dtype):
                return self.call(self.module, batch)
        except _HookFailed as failure:
            raise failure.error from None
        except AuditError:
            raise
        except Exception as error:
            if is_out_of_memory(error):
                raise MemoryError(str(error)) from error
            cause, quote = described(error)
            raise ModelFailed(
                f"The model failed on an input of {batch[IDS].shape[1]} tokens ({cause}). If that is "
                "too long for it, set --max-length; if too short, use --hide mask.",
                quote=quote,
            ) from error
        finally:
            if state:
                state.restore()

    def run(self, batch: Batch, hooks: Hooks | None = None) -> Tensor:
        """The output as `[rows, numbers]`."""
        hooks = hooks or Hooks()
        return _Pass(replace(self, narrowing=None, fast_linear=None) if hooks.as_written else self, batch, hooks).run()

    def record(self, batch: Batch) -> Prefix | None:
        """The work that one row takes to reach the last site."""
        if self.replay is None:
            return None
        prefix = Prefix(self.replay)
        _Pass(self, batch, Hooks()).run(recording=prefix)
        return prefix


def first_tensor(result: Any) -> Tensor:
    """The logits in whatever a module returned."""
    if isinstance(result, Mapping) and result:
        result = result["logits"] if "logits" in result else next(iter(result.values()))
    elif isinstance(result, tuple | list) and result:
        result = result[0]
    result = getattr(result, "logits", result)
    if not isinstance(result, Tensor) or not result.is_floating_point():
        what = f"a tensor of {result.dtype}" if isinstance(result, Tensor) else type(result).__name__
        raise AuditError(f"The model returns {what}, not logits. Pass `call=` to auditor.wrap to pick them out.")
    return result


def _fill(tensor: Tensor, rows: int) -> Tensor:
    missing = rows - len(tensor)
    return torch.cat([tensor, tensor[-1:].expand(missing, *tensor.shape[1:])]) if missing > 0 else tensor


class _HookFailed(BaseException):
    """Carries a hook's error out through the model, which could catch an `Exception`."""

    def __init__(self, error: Exception) -> None:
        self.error = error


def _ours(hook: Callable[..., Tensor], *arguments: Any) -> Tensor:
    try:
        return hook(*arguments)
    except Exception as error:
        raise _HookFailed(error) from None


class _Pass:
    """One forward pass. Hooks see the real rows only, in the standard layout."""

    def __init__(self, hooked: HookedModule, batch: Batch, hooks: Hooks) -> None:
        self.hooked, self.batch, self.hooks = hooked, batch, hooks
        self.rows, self.length = batch[IDS].shape
        self.filled_rows = max(self.rows, hooked.fill)
        self.logits: Tensor | None = None
        self.waiting: dict[Call, Handler] = {}
        if hooks.embeddings or BLANK in batch:
            for number, lookup in enumerate(hooked.lookups):
                self.waiting[lookup.call] = partial(self._embedding, number)
        for number in hooks.sites:
            self.waiting[hooked.sites[number].call] = partial(self._attention, number)
        if hooked.logits_at:
            self.waiting[hooked.logits_at] = self._read_logits

    def run(self, recording: Prefix | None = None) -> Tensor:
        hooked, prefix = self.hooked, self.hooks.prefix
        kinds = {call.kind for call in self.waiting}
        if recording:
            # Count every call that a later edit could wait for, so that replayed numbering holds.
            kinds |= {site.call.kind for site in hooked.sites}
            self.waiting[hooked.sites[-1].call] = recording.stop
        mode = HookMode(
            kinds,
            lambda call: self.waiting.pop(call, None),
            no_dropout=hooked.no_dropout,
            keep_gradients=torch.is_grad_enabled(),
            narrowing=hooked.narrowing,
            fast_linear=hooked.fast_linear,
        )
        needed = kinds or hooked.no_dropout or hooked.narrowing or hooked.fast_linear
        batch = hooked.filled(self.batch)
        with (
            recording.recording(mode) if recording else nullcontext(),
            prefix.replaying(mode, self.filled_rows) if prefix else nullcontext(),
            mode if needed else nullcontext(),
        ):
            output = first_tensor(hooked.invoke(batch))
        if self.waiting:
            call = next(iter(self.waiting))
            raise ModelFailed(f"The model's {call.kind} at {call.file}:{call.line} does not run on every input.")
        output = output if self.logits is None else self.logits
        if output.numel() % self.filled_rows or not output.numel():
            raise ModelFailed(f"The model gives {output.numel()} numbers for {self.filled_rows} rows.")
        output = output.reshape(self.filled_rows, -1)[: self.rows]
        return output.clamp(min=output.detach().amax(1, keepdim=True) - SWITCHED_OFF)

    def _embedding(self, number: int, embedded: Tensor, _: Any) -> Tensor:
        lookup = self.hooked.lookups[number]
        standard = lookup.standard(embedded, self.filled_rows, self.length)[: self.rows]
        if BLANK in self.batch:
            standard = standard.masked_fill(self.batch[BLANK][..., None], 0)
        if self.hooks.embeddings:
            standard = _ours(self.hooks.embeddings, number, standard).clone()  # the module may change it in place
        return lookup.native(_fill(standard, self.filled_rows), embedded)

    def _attention(self, number: int, weights: Tensor, source: Any) -> Tensor:
        site = self.hooked.sites[number]
        assert self.hooks.attention is not None
        standard = site.standard(weights, self.filled_rows)[: self.rows]
        if site.call.kind in ("softmax", "fused attention"):
            scores = site.standard(source, self.filled_rows)[: self.rows]
        else:
            scores = standard.detach().log()
        edited = _ours(self.hooks.attention, number, standard, scores)
        return weights if edited is standard else site.native(_fill(edited, self.filled_rows), weights)

    def _read_logits(self, result: Tensor, source: Tensor) -> Tensor:
        self.logits = source
        return result
