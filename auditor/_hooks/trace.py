"""Watches one forward pass."""

import threading
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from auditor._hooks.hooked_module import IDS, Batch, HookedModule
from auditor._hooks.mode import ALL_KINDS, LOOKUPS, OTHER, Call, Handler, HookMode
from auditor._hooks.replay import ReplayPlan, batch_axes

_BY_SHAPE = ("new_", "ones_like", "zeros_like", "full_like")  # they take nothing else from their argument
_LIKE_ANOTHER = ("_as", "to")  # nor these from their second


@dataclass
class Event:
    result: Tensor
    source: Any
    inside: str  # the innermost submodule's name
    returned_by: set[str] = field(default_factory=set)  # in any layout; "" is the whole model
    is_smooth: bool = False  # as in `_Made`. This and `returned_by` are known only in a wide trace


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
    wide: bool = False  # any call that makes something like weights is an event


@dataclass(frozen=True)
class _Made:
    tensor: Tensor  # held, so that its id stays its own
    origin: Call | None  # the event whose values it has
    is_smooth: bool  # it comes of the embeddings by arithmetic alone, and not through a mask


class _Dataflow(HookMode):
    """Knows which tensors come of a look-up, and which are only another layout of an earlier one."""

    def __init__(self, seen: Trace, inside: list[tuple[str, int]], **options: Any) -> None:
        super().__init__({*ALL_KINDS, OTHER}, self._watch, **options)
        self._seen, self._inside = seen, inside
        self._latest: Call | None = None
        self.made: dict[int, _Made] = {}

    def _watch(self, call: Call) -> Handler | None:
        self._latest = call
        return None if call.kind.startswith(OTHER) else _noting(self._seen, call, self._inside)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._latest = None
        result = super().__torch_function__(func, types, args, kwargs)
        call, events = self._latest, self._seen.events
        parents = [self.made[id(leaf)] for leaf in pytree.tree_leaves((args, kwargs)) if id(leaf) in self.made]
        if not parents and not (call and call.kind in LOOKUPS):
            return result
        name = getattr(func, "__name__", "")
        if name.startswith(_BY_SHAPE) or (name.endswith(_LIKE_ANOTHER) and id(args[0]) not in self.made):
            return result
        is_smooth = not parents or any(
            each.is_smooth for each in parents[: 1 if name.endswith(_LIKE_ANOTHER) else None]
        )
        if call and call in events:
            events[call].is_smooth = is_smooth
        for leaf in pytree.tree_leaves(args[0] if func is Tensor.__setitem__ else result):
            if isinstance(leaf, Tensor):
                origin = None
                if leaf.is_floating_point() and leaf.numel() > 1 and bool((leaf.nan_to_num() >= 0).all()):
                    earlier = (each.origin for each in parents if each.origin)
                    origin = next((each for each in earlier if same_values(leaf, events[each].result)), None)
                    if origin is None and call and leaf is result:
                        event = Event(leaf.detach().clone(), None, self._inside[-1][0], is_smooth=is_smooth)
                        events.setdefault(origin := call, event)
                self.made[id(leaf)] = _Made(leaf, origin, is_smooth and leaf.is_floating_point())
        return result

    def note_return(self, name: str, output: Any) -> None:
        for leaf in pytree.tree_leaves(output):
            if id(leaf) in self.made and (origin := self.made[id(leaf)].origin):
                self._seen.events[origin].returned_by.add(name)


def _noting(seen: Trace, call: Call, inside: list[tuple[str, int]]) -> Handler:
    def note(result: Tensor, source: Any) -> Tensor:
        if call.kind in LOOKUPS:
            source = source.values.clone()
        seen.events[call] = Event(result.detach().clone(), source, inside[-1][0])
        return result

    return note


def trace(hooked: HookedModule, batch: Batch, kinds: Collection[str] = ALL_KINDS, wide: bool = False) -> Trace:
    batch = hooked.filled(batch)
    seen = Trace(batch[IDS].clone(), wide=wide)
    stack, ours = [("", 0)], threading.get_ident()  # another thread may be serving the same module
    options: dict[str, Any] = {"no_dropout": hooked.no_dropout, "by_callers": hooked.by_callers}
    flow = _Dataflow(seen, stack, **options) if wide else None

    def leave(module: nn.Module, _: Any, output: Any) -> None:
        if threading.get_ident() == ours:
            name, earlier = stack.pop()
            seen.returns.append(Return(module, output, len(seen.returns) - earlier, len(seen.events)))
            if flow:
                flow.note_return(name, output)

    with ExitStack() as hooks:
        for name, module in hooked.module.named_modules():
            if isinstance(module, torch.jit.ScriptModule):
                continue  # it takes no hooks, and shows none of its calls

            def enter(*_: Any, name: str = name) -> None:
                if threading.get_ident() == ours:
                    stack.append((name, len(seen.returns)))

            hooks.enter_context(module.register_forward_pre_hook(enter))
            hooks.enter_context(module.register_forward_hook(leave))
        with flow or HookMode(kinds, lambda call: _noting(seen, call, stack), **options):
            seen.result = hooked.invoke(batch)
    if flow:
        flow.note_return("", seen.result)
    return seen


def same_values(one: Tensor, other: Tensor) -> bool:
    """Equal but for their layout."""
    if one.numel() != other.numel() or not (one.is_floating_point() and other.is_floating_point()):
        return False
    ordered = [tensor.detach().flatten().cpu().double().sort().values for tensor in (one, other)]
    return torch.allclose(ordered[0], ordered[1], rtol=1e-4, atol=1e-8, equal_nan=True)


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
