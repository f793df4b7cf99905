"""Finds, in a trace, the look-ups of the input's ids."""

from dataclasses import replace
from itertools import groupby, product

import torch
from torch import Tensor

from auditor._hooks.mode import LOOKUPS, Call
from auditor._hooks.placement import Arrangement, Placement
from auditor._hooks.sites import Lookup
from auditor._hooks.trace import Trace
from auditor._util.failures import ModelFailed

_ENOUGH = 8  # ids in a row that are the input's, which no other table has by chance


def find_lookups(seen: Trace) -> tuple[Lookup, ...]:
    calls = [
        call for call, event in seen.events.items() if call.kind in LOOKUPS and _is_table(event.result, event.source)
    ]
    found = []
    for _, group in groupby(sorted(calls), lambda call: call.place):
        of_place = list(group)
        own = [lookup for call in of_place if (lookup := _as_given(seen, call))]
        if not own and len(of_place) > 1:
            own = list(filter(None, [_followed(seen, of_place)]))
        found += own or [lookup for call in of_place if (lookup := _followed(seen, [call]))]
    return tuple(sorted(found, key=lambda lookup: calls.index(lookup.call)))


def positions_in(seen: Trace, lookup: Lookup) -> Tensor:
    """`[rows, lines, cells]`: the position whose id is in each cell, or -1."""
    assert lookup.followed is not None
    calls = [call for call in seen.events if call.place == lookup.call] if lookup.looped else [lookup.call]
    positions = _placement(seen, calls, lookup.followed).positions
    assert positions is not None
    return positions


def _is_table(result: Tensor, indices: Tensor) -> bool:
    is_whole = not indices.is_floating_point() and indices.dtype != torch.bool
    return result.is_floating_point() and is_whole and indices.ndim > 0 and indices.numel() > 0


def _as_given(seen: Trace, call: Call) -> Lookup | None:
    """A few may differ, as when the model puts its unknown word in the place of rare ones."""
    indices, (rows, length) = seen.events[call].source, seen.ids.shape
    if indices.numel() != seen.ids.numel() or not {length, rows * length} & set(indices.shape):
        return None
    alike = [float((indices.flatten() == ids.flatten()).float().mean()) for ids in (seen.ids, seen.ids.T)]
    if max(alike) < 1 and (max(alike) < 0.75 or length < _ENOUGH):
        return None
    return Lookup(call, time_major=alike[1] > alike[0])


def _followed(seen: Trace, calls: list[Call]) -> Lookup | None:
    best, most = None, min(_ENOUGH, seen.ids.shape[1] // 2) * len(seen.ids) - 1
    for backwards, time_major in product((False, True), repeat=2):
        try:
            strays = _placement(seen, calls, arrangement := Arrangement(time_major, backwards)).strays
            positions = _placement(seen, calls, arrangement := replace(arrangement, added=frozenset(strays))).positions
        except (ModelFailed, RuntimeError):  # other ids; or not the same number of cells for each row
            continue
        assert positions is not None
        placed = positions >= 0
        in_a_row = int(((positions.diff() == (-1 if backwards else 1)) & placed[..., 1:] & placed[..., :-1]).sum())
        if in_a_row > max(most, int(placed.sum()) // 3):
            best, most = Lookup(calls[0], followed=arrangement, looped=len(calls) > 1), in_a_row
    return best


def _placement(seen: Trace, calls: list[Call], arrangement: Arrangement) -> Placement:
    placement = Placement(seen.ids, arrangement)
    for call in calls:
        placement.add(seen.events[call].source)
    return placement
