"""Finds the submodules that give each position a state."""

from collections import Counter

import numpy as np
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from auditor._hooks.mode import Call
from auditor._hooks.sites import Layer, Weights
from auditor._hooks.trace import Return, Trace

MOST_LAYERS = 8


def find_layers(
    module: nn.Module, longer: Trace, shorter: Trace, sites: tuple[Weights, ...], before: Call | None
) -> tuple[Layer, ...]:
    """The outermost that span one attention at most, and that end ahead of the call `before`."""
    names = {part: name for name, part in module.named_modules()}
    runs, others = Counter(done.module for done in longer.returns), {done.module: done for done in shorter.returns}
    order = list(longer.events)
    end = len(order) if before is None else order.index(before)
    insides = [longer.events[site.call].inside for site in sites]
    found: list[Layer] = []
    for done in longer.returns:
        name = names[done.module]
        spans = sum(f"{inside}.".startswith(f"{name}.") for inside in insides)
        is_plain = (
            runs[done.module] == 1 and done.module in others and not isinstance(done.module, nn.Embedding | nn.Dropout)
        )
        if name and is_plain and spans <= 1 and (axes := _axes(done, others[done.module], longer, shorter)):
            found = [each for each in found if not each.name.startswith(f"{name}.")]
            found += [Layer(name, axes)] * (done.events <= end)
    kept = np.linspace(0, len(found) - 1, min(len(found), MOST_LAYERS)).round().astype(int)
    return tuple(found[at] for at in kept)


def _axes(one: Return, other: Return, longer: Trace, shorter: Trace) -> tuple[int, int, int] | None:
    outputs = [next(iter(pytree.tree_leaves(done.output)), None) for done in (one, other)]
    shapes = [
        each.shape for each in outputs if isinstance(each, Tensor) and each.is_floating_point() and each.ndim == 3
    ]
    if len(shapes) < 2:
        return None
    sizes, (rows, length) = list(zip(*shapes, strict=True)), longer.ids.shape
    wanted = [(rows, rows), (length, shorter.ids.shape[1])]
    if any(sizes.count(each) != 1 for each in wanted):
        return None
    row, position = map(sizes.index, wanted)
    width = 3 - row - position
    return (row, position, width) if row != position and sizes[width][0] == sizes[width][1] > 1 else None
