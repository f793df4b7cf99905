"""Watches one forward pass, and finds the embeddings and attention weights in it."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from auditor._hooks.hooked_module import IDS, Batch, HookedModule, Lookup, Weights
from auditor._hooks.mode import ALL_KINDS, Call, Handler, HookMode
from auditor._hooks.replay import ReplayPlan, batch_axes

_NORMALISING = ("softmax", "fused attention", "division", "division in place", "exp")


@dataclass(frozen=True)
class Event:
    result: Tensor
    source: Any
    inside: str  # the innermost submodule's name


@dataclass(frozen=True)
class Return:
    module: nn.Module
    output: Any
    nested: int  # how many of the returns just before it happened inside it
    events: int  # how many events came before it


@dataclass
class Trace:
    ids: Tensor
    result: Any = None
    events: dict[Call, Event] = field(default_factory=dict)
    returns: list[Return] = field(default_factory=list)


def trace(hooked: HookedModule, batch: Batch) -> Trace:
    batch = hooked.filled(batch)
    seen = Trace(batch[IDS].clone())
    stack, ours = [("", 0)], threading.get_ident()  # another thread may be serving the same module

    def watch(call: Call) -> Handler:
        def note(result: Tensor, source: Any) -> Tensor:
            seen.events[call] = Event(result.detach().clone(), source, stack[-1][0])
            return result

        return note

    def leave(module: nn.Module, _: Any, output: Any) -> None:
        if threading.get_ident() == ours:
            seen.returns.append(Return(module, output, len(seen.returns) - stack.pop()[1], len(seen.events)))

    with ExitStack() as hooks:
        for name, module in hooked.module.named_modules():
            if isinstance(module, torch.jit.ScriptModule):
                continue  # it takes no hooks, and shows none of its calls

            def enter(*_: Any, name: str = name) -> None:
                if threading.get_ident() == ours:
                    stack.append((name, len(seen.returns)))

            hooks.enter_context(module.register_forward_pre_hook(enter))
            hooks.enter_context(module.register_forward_hook(leave))
        with HookMode(ALL_KINDS, watch, no_dropout=hooked.no_dropout):
            seen.result = hooked.invoke(batch)
    return seen


def find_lookups(seen: Trace) -> tuple[Lookup, ...]:
    """The table look-ups whose indices are the input's ids."""
    found = []
    for call, event in seen.events.items():
        if call.kind in ("lookup", "lookup by table", "indexing") and event.result.is_floating_point():
            for time_major, ids in ((False, seen.ids), (True, seen.ids.T)):
                if torch.equal(event.source.flatten().long(), ids.flatten()):
                    found.append(Lookup(call, time_major))
                    break
    return tuple(found)


def find_weights(longer: Trace, shorter: Trace) -> tuple[Weights, ...]:
    """The tensors that sum to 1 along an axis that follows the input's length, in call order."""
    found: list[Weights] = []
    for call, event, length_axes in _following_length(longer, shorter):
        tensor, other = event.result, shorter.events[call].result
        keys = [axis for axis in length_axes if _sums_to_one(tensor, axis) and _sums_to_one(other, axis)]
        if not keys or len(length_axes) > 2 or _is_resized(call, longer, shorter):
            continue
        rows = len(longer.ids)
        rest = [axis for axis in range(tensor.ndim) if axis not in length_axes]
        rest.sort(key=lambda axis: (tensor.shape[axis] != rows, tensor.shape[axis] % rows != 0))
        if rows > 1 and (not rest or tensor.shape[rest[0]] % rows):
            continue
        if call.kind not in ("softmax", "fused attention"):
            if _is_plain_mean(tensor, longer):
                continue
            if found and same_values(tensor, longer.events[found[-1].call].result):
                found.pop()  # normalised again after masking: the later tensor is the one in use
        queries = [axis for axis in length_axes if axis != keys[-1]]
        heads = tensor.numel() // rows // longer.ids.shape[1] ** len(length_axes)
        place = f"{Path(call.file).name}:{call.line}"
        name = f"{event.inside} ({place})" if event.inside else place
        found.append(Weights(call, name, (*rest, *queries, keys[-1]), not queries, heads))
    return tuple(found)


def last_resized(longer: Trace, shorter: Trace) -> Call | None:
    """The last attention over something that grows with the input and is not its tokens, as after pooling them."""
    softmaxes = (call for call in reversed(longer.events) if call.kind in ("softmax", "fused attention"))
    return next((call for call in softmaxes if call in shorter.events and _is_resized(call, longer, shorter)), None)


def _is_resized(call: Call, longer: Trace, shorter: Trace) -> bool:
    lengths = longer.ids.shape[1], shorter.ids.shape[1]
    sizes = zip(longer.events[call].result.shape, shorter.events[call].result.shape, strict=False)
    return any(pair[0] != pair[1] and pair != lengths for pair in sizes)


def _is_plain_mean(tensor: Tensor, seen: Trace) -> bool:
    """`mask / mask.sum()`, as against exponentiated scores that happen to be equal on this input."""
    exponentials = (event.result for call, event in seen.events.items() if call.kind == "exp")
    return bool((tensor == tensor.flatten()[0]).all()) and all(
        other.numel() != tensor.numel() for other in exponentials
    )


def has_degenerate_softmax(longer: Trace, shorter: Trace) -> bool:
    """Whether a softmax gives every position the weight 1, as one over the wrong axis does."""
    return any(
        call.kind == "softmax" and bool((event.result == 1).all())
        for call, event, _ in _following_length(longer, shorter)
    )


def same_values(one: Tensor, other: Tensor) -> bool:
    """Equal but for their layout."""
    if one.numel() != other.numel() or not (one.is_floating_point() and other.is_floating_point()):
        return False
    ordered = [tensor.detach().flatten().cpu().double().sort().values for tensor in (one, other)]
    return torch.allclose(ordered[0], ordered[1], rtol=1e-4, atol=1e-8)


def linears_after(seen: Trace, site: Call) -> int:
    """How many linear layers in a row follow the site and work on every position."""
    calls = list(seen.events)
    count = 0
    for call in calls[calls.index(site) + 1 :]:
        if call.kind == "linear":
            result = seen.events[call].result
            if result.ndim != 3 or result.shape[:2] != seen.ids.shape:
                break
            count += 1
    return count


def plan_replay(two_rows: Trace, three_rows: Trace, site: Call) -> ReplayPlan:
    """Empty if the model's steps depend on the size of its batch."""
    if [done.module for done in two_rows.returns] != [done.module for done in three_rows.returns]:
        return {}
    before = list(two_rows.events).index(site)
    pairs = list(zip(two_rows.returns, three_rows.returns, strict=True))
    plan = {}
    number = len(pairs) - 1
    while number >= 0:
        two, three = pairs[number]
        if two.events <= before and (axes := batch_axes(two.output, three.output)) is not None:
            plan[two.module] = axes
            number -= two.nested
        number -= 1
    return plan


def _following_length(longer: Trace, shorter: Trace) -> Iterator[tuple[Call, Event, list[int]]]:
    lengths = (longer.ids.shape[1], shorter.ids.shape[1])
    for call, event in longer.events.items():
        if call.kind in _NORMALISING and call in shorter.events and event.result.is_floating_point():
            sizes = zip(event.result.shape, shorter.events[call].result.shape, strict=False)
            if axes := [axis for axis, pair in enumerate(sizes) if pair == lengths]:
                yield call, event, axes


def _sums_to_one(tensor: Tensor, axis: int) -> bool:
    return bool((tensor >= 0).all() and ((tensor.sum(axis) - 1).abs() < 2e-3).all())
