"""Where a module's embeddings and attention are, and how to run it with them exposed."""

import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from auditor._core.devices import is_out_of_memory
from auditor._core.hooks import Hooks
from auditor._core.outputs import SWITCHED_OFF
from auditor._core.precision import default_dtype
from auditor._hooks.hierarchy import Levels
from auditor._hooks.mode import Call, Handler, HookMode, Indices, Narrowing
from auditor._hooks.placement import Placement
from auditor._hooks.replay import Prefix, ReplayPlan
from auditor._hooks.sites import Layer, Lookup, Weights
from auditor._hooks.state import State
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed, described

Batch = dict[str, Tensor]
IDS = "input_ids"
MASK = "attention_mask"  # only where rows were padded to share a pass
BLANK = "blank"  # flags the positions whose embedding is replaced by zeros


@dataclass(frozen=True)
class HookedModule:
    module: nn.Module
    call: Callable[[nn.Module, Batch], Any]
    max_rows: int | None = 1  # distinct rows in one pass
    fill: int = 1  # smaller batches are filled up to this by repeating a row
    no_dropout: bool = False
    obeys_no_grad: bool = False  # for training, where a part that the module freezes must stay frozen
    restores: bool = False  # a pass changes how the module computes, so each is undone
    by_callers: bool = False  # it splits its input, and may weigh words and sentences with the same code
    dtype: torch.dtype = torch.float32  # of the tensors that its code makes
    logits_at: Call | None = None  # the final softmax or sigmoid, whose input is read in place of the output
    lookups: tuple[Lookup, ...] = ()
    sites: tuple[Weights, ...] = ()
    layers: tuple[Layer, ...] = ()
    narrowing: Narrowing | None = None
    replay: ReplayPlan | None = None
    fast_linear: Callable[..., Tensor] | None = None
    watching: tuple[tuple[Call, Handler], ...] = ()  # for experiments at load, on tensors in the model's own layout

    @property
    def followed(self) -> Lookup | None:
        """The look-up that says where the ids are, if none takes them as they were given."""
        return self.lookups[0] if self.lookups and all(lookup.followed for lookup in self.lookups) else None

    def filled(self, batch: Batch) -> Batch:
        """A copy, since a module may change its input in place."""
        return {name: _fill(tensor, self.fill).clone() for name, tensor in batch.items() if name != BLANK}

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
            remedy = "If that is too long for it, set --max-length; if too short, use --hide mask."
            raise as_failure(error, f"an input of {batch[IDS].shape[1]} tokens", remedy) from error
        finally:
            if state:
                state.restore()

    def run(self, batch: Batch, hooks: Hooks | None = None) -> Tensor:
        """The output as `[rows, numbers]`."""
        hooks = hooks or Hooks()
        hooked = replace(self, narrowing=None, fast_linear=None) if hooks.as_written else self
        if nested := [number for number in hooks.sites if self.sites[number].is_nested]:
            return _run_nested(hooked, batch, hooks, *nested)
        return _Pass(hooked, batch, hooks).run()

    def positions(self, batch: Batch) -> Tensor:
        """`[rows, lines, cells]`: the position whose id the model put in each cell, or -1."""
        following = _Pass(self, batch, Hooks(), follows=True)
        following.run()
        return following.positions

    def record(self, batch: Batch) -> Prefix | None:
        """The work that one row takes to reach the last site."""
        if self.replay is None:
            return None
        prefix = Prefix(self.replay)
        recording = _Pass(self, batch, Hooks(), follows=self.sites[-1].keys == "cells")
        recording.run(recording=prefix)
        prefix.positions = recording.positions[:1] if self.sites[-1].keys == "cells" else None
        return prefix


def as_failure(error: Exception, given: str, remedy: str) -> Exception:
    """What to raise for an error in the model's own code. Lack of memory is met with a smaller batch."""
    if is_out_of_memory(error):
        return MemoryError(str(error))
    cause, quote = described(error)
    return ModelFailed(f"The model failed on {given} ({cause}). {remedy}", quote=quote)


def first_tensor(result: Any) -> Tensor:
    """The logits in whatever a module returned."""
    if isinstance(result, Mapping) and result:
        result = result["logits"] if "logits" in result else next(iter(result.values()))
    elif isinstance(result, tuple | list) and result:
        result = result[0]
    result = getattr(result, "logits", result)
    if isinstance(result, np.ndarray) and result.dtype.kind in "biuf":
        result = torch.tensor(result)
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


def _ours(hook: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return hook(*arguments)
    except Exception as error:
        raise _HookFailed(error) from None


def _run_nested(hooked: HookedModule, batch: Batch, hooks: Hooks, number: int) -> Tensor:
    assert hooks.attention is not None
    site, embedded = hooked.sites[number], dict[int, Tensor]()

    def once(lookup: int, standard: Tensor) -> Tensor:
        assert hooks.embeddings is not None
        if lookup not in embedded:
            embedded[lookup] = hooks.embeddings(lookup, standard)
        return embedded[lookup]

    def with_levels(handlers: Mapping[Weights, Handler]) -> tuple[Tensor, Tensor]:
        one = _Pass(hooked, batch, Hooks(hooks.embeddings and once, states=hooks.states), follows=True)
        for level, handler in handlers.items():
            one.wait_for(level.call, handler, level.looped)
        return one.run(), one.positions

    rows, length = batch[IDS].shape
    levels = Levels(site, max(rows, hooked.fill), length)
    output, positions = with_levels(levels.reading())
    weights = levels.heatmap(positions)[:rows]
    edited = hooks.attention(number, weights, weights.detach().log())
    if edited is weights or site.inert:
        return output
    return with_levels(levels.replacing(positions, _fill(edited, hooked.fill)))[0]


class _Pass:
    """One forward pass. Hooks see the real rows only, in the standard layout."""

    def __init__(self, hooked: HookedModule, batch: Batch, hooks: Hooks, follows: bool = False) -> None:
        self.hooked, self.batch, self.hooks = hooked, batch, hooks
        self.rows, self.length = batch[IDS].shape
        self.filled_rows = max(self.rows, hooked.fill)
        self.logits: Tensor | None = None
        self.waiting: dict[Call, Handler] = {}
        self.in_loops: dict[Call, Handler] = {}
        self.placements: dict[int, Placement] = {}
        self.embedded: dict[int, Tensor] = {}
        self.edits_embeddings = bool(hooks.embeddings) or BLANK in batch
        follows |= not hooks.prefix and any(hooked.sites[number].keys == "cells" for number in hooks.sites)
        for number, lookup in enumerate(hooked.lookups[: None if self.edits_embeddings else int(follows)]):
            embedding = self._followed_embedding if lookup.followed else self._embedding
            self.wait_for(lookup.call, partial(embedding, number), lookup.looped)
        for number in hooks.sites:
            self.wait_for(hooked.sites[number].call, partial(self._attention, number))
        if hooked.logits_at:
            self.wait_for(hooked.logits_at, self._read_logits)
        for call, handler in hooked.watching:
            self.wait_for(call, handler)

    def wait_for(self, call: Call, handler: Handler, looped: bool = False) -> None:
        self.waiting[call] = handler
        if looped:
            self.in_loops[call.place] = handler

    @property
    def positions(self) -> Tensor:
        if self.hooks.prefix:
            return self.hooks.prefix.positions.expand(self.filled_rows, -1, -1)
        positions = self.placements[0].positions
        assert positions is not None
        return positions

    def run(self, recording: Prefix | None = None) -> Tensor:
        hooked, prefix = self.hooked, self.hooks.prefix
        kinds = {call.kind for call in self.waiting}
        if recording:
            # Count every call that a later edit could wait for, so that replayed numbering holds.
            kinds |= {site.call.kind for site in hooked.sites}
            self.waiting[hooked.sites[-1].call] = recording.stop
        mode = HookMode(
            kinds,
            lambda call: self.waiting.pop(call, None) or self.in_loops.get(call.place),
            no_dropout=hooked.no_dropout,
            keep_gradients=torch.is_grad_enabled(),
            obeys_no_grad=hooked.obeys_no_grad,
            narrowing=hooked.narrowing,
            fast_linear=hooked.fast_linear,
            by_callers=hooked.by_callers,
        )
        needed = kinds or hooked.no_dropout or hooked.narrowing or hooked.fast_linear
        batch = hooked.filled(self.batch)
        with (
            recording.recording(mode) if recording else nullcontext(),
            prefix.replaying(mode, self.filled_rows) if prefix else nullcontext(),
            self._showing_states(self.hooks.states) if self.hooks.states else nullcontext(),
            mode if needed else nullcontext(),
        ):
            output = first_tensor(hooked.invoke(batch))
        mode.finish()
        if self.waiting:
            call = next(iter(self.waiting))
            raise ModelFailed(f"The model's {call.kind} at {call.file}:{call.line} does not run on every input.")
        output = output if self.logits is None else self.logits
        if output.numel() % self.filled_rows or not output.numel():
            raise ModelFailed(f"The model gives {output.numel()} numbers for {self.filled_rows} rows.")
        output = output.reshape(self.filled_rows, -1)[: self.rows]
        return output.clamp(min=output.detach().amax(1, keepdim=True) - SWITCHED_OFF)

    def _showing_states(self, show: Callable[[int, Tensor], None]) -> ExitStack:
        ours, handles = threading.get_ident(), ExitStack()  # another thread may be serving the same module

        def shown(number: int, layer: Layer, _: nn.Module, __: Any, output: Any) -> None:
            if threading.get_ident() == ours:
                with torch._C.DisableTorchFunction():  # our own calls must not be counted as the model's
                    show(number, pytree.tree_leaves(output)[0].permute(layer.axes)[: self.rows])

        for number, layer in enumerate(self.hooked.layers):
            part = self.hooked.module.get_submodule(layer.name)
            handles.enter_context(part.register_forward_hook(partial(_ours, partial(shown, number, layer))))
        return handles

    def _embedding(self, number: int, embedded: Tensor, _: Any) -> Tensor:
        lookup = self.hooked.lookups[number]
        return lookup.native(self._edited(number, lookup.standard(embedded, self.filled_rows, self.length)), embedded)

    def _followed_embedding(self, number: int, embedded: Tensor, indices: Indices) -> Tensor:
        """The whole input is looked up here, since the model may take it a sentence at a time."""
        if number not in self.placements:
            ids, arrangement = _fill(self.batch[IDS], self.filled_rows), self.hooked.lookups[number].followed
            assert arrangement is not None
            self.placements[number] = Placement(ids, arrangement)
            if self.edits_embeddings:
                whole = indices.table[ids.clamp(max=len(indices.table) - 1)].reshape(*ids.shape, -1)
                self.embedded[number] = self._edited(number, whole).flatten(0, 1)
        places = self.placements[number].add(indices.values)
        if not self.edits_embeddings:
            return embedded
        edited = self.embedded[number][places.clamp(min=0)]
        return torch.where(places[..., None] >= 0, edited, embedded.reshape(edited.shape)).reshape(embedded.shape)

    def _edited(self, number: int, embedded: Tensor) -> Tensor:
        standard = embedded[: self.rows]
        if BLANK in self.batch:
            standard = standard.masked_fill(self.batch[BLANK][..., None], 0)
        if self.hooks.embeddings:
            standard = _ours(self.hooks.embeddings, number, standard).clone()  # the module may change it in place
        return _fill(standard, self.filled_rows)

    def _attention(self, number: int, weights: Tensor, source: Any) -> Tensor:
        site = self.hooked.sites[number]
        assert self.hooks.attention is not None

        def standard(tensor: Tensor) -> Tensor:
            own = site.standard(tensor, self.filled_rows)
            return (site.at_positions(own, self.positions, self.length) if site.keys == "cells" else own)[: self.rows]

        real = standard(weights)
        has_scores = site.call.kind in ("softmax", "fused attention")
        edited = _ours(self.hooks.attention, number, real, standard(source) if has_scores else real.detach().log())
        if edited is real:
            return weights
        edited = _fill(edited, self.filled_rows)
        if site.keys == "cells":
            edited = site.at_cells(edited, site.standard(weights, self.filled_rows), self.positions)
        return site.native(edited, weights)

    def _read_logits(self, result: Tensor, source: Tensor) -> Tensor:
        self.logits = source
        return result
