"""Reuses the work before an attention site, so that an edit re-runs only what follows it."""

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.utils import _pytree as pytree

from auditor._hooks.mode import HookMode

# For each module that can be replayed, the batch axis of every leaf of its output; None where it has none.
ReplayPlan = Mapping[nn.Module, tuple[int | None, ...]]


def batch_axes(of_two_rows: Any, of_three_rows: Any) -> tuple[int | None, ...] | None:
    """Compares one module's outputs. None if a row's part of them cannot be told apart."""
    axes: list[int | None] = []
    twos, threes = pytree.tree_leaves(of_two_rows), pytree.tree_leaves(of_three_rows)
    if len(twos) != len(threes):
        return None
    for two, three in zip(twos, threes, strict=True):
        if two is None:
            axes.append(None)
            continue
        if not isinstance(two, Tensor) or two.ndim != three.ndim:
            return None
        changed = [axis for axis in range(two.ndim) if two.shape[axis] != three.shape[axis]]
        if len(changed) > 1 or any(two.shape[axis] != 2 for axis in changed):
            return None
        axes.append(changed[0] if changed else None)
    return tuple(axes)


@dataclass(frozen=True)
class _Saved:
    module: nn.Module
    output: Any
    calls: Counter[Any]  # the mode's count when the module returned


class Prefix:
    """The outputs of the outermost modules that finish before the site, for one input."""

    def __init__(self, plan: ReplayPlan) -> None:
        self._plan = plan
        self._saved: list[_Saved] = []
        self._reached_site = False
        self.positions: Tensor | None = None  # where the model put the ids, since their look-up is not run again

    def stop(self, weights: Tensor, _: Any) -> Tensor:
        self._reached_site = True
        return weights

    @contextmanager
    def recording(self, mode: HookMode) -> Iterator[None]:
        def record(module: nn.Module, forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            earlier = len(self._saved)
            output = forward(*args, **kwargs)
            if not self._reached_site:
                copy = pytree.tree_map_only(Tensor, lambda leaf: leaf.detach().clone(), output)
                self._saved[earlier:] = [_Saved(module, copy, mode.calls.copy())]
            return output

        with _patched(self._plan, record):
            yield

    @contextmanager
    def replaying(self, mode: HookMode, rows: int) -> Iterator[None]:
        queues: dict[nn.Module, deque[_Saved]] = defaultdict(deque)
        for saved in self._saved:
            queues[saved.module].append(saved)

        def replay(module: nn.Module, forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            if not queues[module]:
                return forward(*args, **kwargs)
            saved = queues[module].popleft()
            mode.calls = saved.calls.copy()
            leaves, structure = pytree.tree_flatten(saved.output)
            axes = self._plan[module]
            return pytree.tree_unflatten([_repeat(*pair, rows) for pair in zip(leaves, axes, strict=True)], structure)

        with _patched(queues, replay):
            yield


def _repeat(leaf: Tensor | None, axis: int | None, rows: int) -> Tensor | None:
    """Always a copy, since the module may go on to change it in place."""
    if leaf is None:
        return None
    if axis is None:
        return leaf.clone()
    return leaf.narrow(axis, 0, 1).repeat([rows if other == axis else 1 for other in range(leaf.ndim)])


@contextmanager
def _patched(modules: Mapping[nn.Module, Any], stand_in: Callable[..., Any]) -> Iterator[None]:
    own_forwards = {module: vars(module).get("forward") for module in modules}
    ours = threading.get_ident()

    def in_this_thread(module: nn.Module, forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Another thread may be serving the same module."""
        return (partial(stand_in, module, forward) if threading.get_ident() == ours else forward)(*args, **kwargs)

    try:
        for module in own_forwards:
            vars(module)["forward"] = partial(in_this_thread, module, module.forward)
        yield
    finally:
        for module, forward in own_forwards.items():
            if forward is None:
                vars(module).pop("forward", None)
            else:
                vars(module)["forward"] = forward
