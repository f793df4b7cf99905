"""Finds the tensors that weigh the input, from two traces that differ in its length."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from torch import Tensor

from auditor._hooks.find_lookups import find_lookups, positions_in
from auditor._hooks.hooked_module import first_tensor
from auditor._hooks.mode import LOOKUPS, OTHER, Call
from auditor._hooks.placement import used_width
from auditor._hooks.sites import Keys, Weights
from auditor._hooks.trace import Trace, same_values

_SOFTMAXES = ("softmax", "fused attention")
_NORMALISING = (*_SOFTMAXES, "division", "division in place", "exp")
_JOINS = (f"{OTHER} stack", f"{OTHER} cat")  # of lines that were each used before
Sizes = tuple[int, int]  # of one axis, in the longer trace and the shorter


@dataclass(frozen=True)
class Traces:
    longer: Trace
    shorter: Trace
    positions: tuple[Tensor, Tensor] | None  # where the model put the ids, if not where they were

    @classmethod
    def of(cls, longer: Trace, shorter: Trace) -> "Traces":
        lookups = find_lookups(longer)
        if not lookups or not all(lookup.followed for lookup in lookups):
            return cls(longer, shorter, None)
        return cls(longer, shorter, (positions_in(longer, lookups[0]), positions_in(shorter, lookups[0])))

    @property
    def lengths(self) -> set[Sizes]:
        """The sizes of an axis that runs along the whole input: with its padding, or without."""
        if self.positions is None:
            return {(self.longer.ids.shape[1], self.shorter.ids.shape[1])}
        one, other = (each.flatten(1) for each in self.positions)
        return {(one.shape[1], other.shape[1]), (used_width(one), used_width(other))}

    def axes(self, call: Call, wanted: set[Sizes]) -> list[int]:
        return [axis for axis, pair in enumerate(self.sizes(call)) if pair in wanted]

    def sizes(self, call: Call) -> list[Sizes]:
        return list(zip(*(seen.events[call].result.shape for seen in (self.longer, self.shorter)), strict=False))

    def sums_to_one(self, call: Call, axis: int) -> bool:
        """Or to nothing, where all is padding."""
        tensors = [seen.events[call].result for seen in (self.longer, self.shorter)]
        if self.positions is None:
            return all((each >= 0).all() and ((each.sum(axis) - 1).abs() < 2e-3).all() for each in tensors)
        totals = [each.nan_to_num().sum(axis) for each in tensors]
        return all(
            not (each < 0).any() and total.any() and ((total - 1).abs() < 2e-3)[total != 0].all()
            for each, total in zip(tensors, totals, strict=True)
        )

    def calls(self) -> Iterator[Call]:
        """Those in both traces that could make weights."""
        for call, event in self.longer.events.items():
            is_possible = call.kind in _NORMALISING or (self.longer.wide and call.kind not in (*LOOKUPS, "linear"))
            if is_possible and call in self.shorter.events and event.result.is_floating_point():
                yield call


def find_weights(traces: Traces) -> tuple[Weights, ...]:
    """In call order. Gates are all that has a weight for each position and does not sum to 1."""
    found: list[Weights] = []
    for call in traces.calls():
        along = traces.axes(call, traces.lengths)
        if not along or len(along) > 2 or _is_resized(call, traces):
            continue
        site = _site(traces, call, along, "positions" if traces.positions is None else "cells")
        tensor = traces.longer.events[call].result
        if site is None or _is_plain_mean(site, traces.longer):
            continue
        if site.gates and not (traces.longer.wide and len(along) == 1 and _may_gate(site, tensor)):
            continue
        if call.kind not in _SOFTMAXES and found and same_values(tensor, traces.longer.events[found[-1].call].result):
            if call.kind not in _NORMALISING:
                continue
            # Normalised again after masking: the later tensor is the one in use.
            site = replace(site, returned_by=site.returned_by | found.pop().returned_by)
        found.append(site)
    return (*found, *_levels(traces, {site.call for site in found if not site.gates}))


def last_resized(traces: Traces) -> Call | None:
    """The last attention over something that grows with the input and is not its tokens, as after pooling them."""
    softmaxes = [call for call in traces.calls() if call.kind in _SOFTMAXES]
    return next((call for call in reversed(softmaxes) if _is_resized(call, traces)), None)


def has_degenerate_softmax(traces: Traces) -> bool:
    """Whether a softmax gives every position the weight 1, as one over the wrong axis does."""
    return any(
        call.kind == "softmax" and traces.axes(call, traces.lengths) and (traces.longer.events[call].result == 1).all()
        for call in traces.calls()
    )


def _site(traces: Traces, call: Call, along: list[int], keys: Keys) -> Weights | None:
    event, rows = traces.longer.events[call], len(traces.longer.ids)
    tensor = event.result
    summed = [axis for axis in along if traces.sums_to_one(call, axis)]
    key = (summed or along)[-1]
    rest = [axis for axis in range(tensor.ndim) if axis not in along]
    rest.sort(key=lambda axis: (tensor.shape[axis] != rows, tensor.shape[axis] % rows != 0))
    if rows > 1 and (not rest or tensor.shape[rest[0]] % rows):
        return None
    queries = [axis for axis in along if axis != key]
    heads = tensor.numel() // rows // tensor.shape[key] ** len(along)
    place = f"{Path(call.file).name}:{call.line}"
    name = f"{event.inside} ({place})" if event.inside else place
    returned_by = frozenset(event.returned_by)
    return Weights(call, name, (*rest, *queries, key), bool(queries), heads, keys, not summed, False, returned_by)


def _may_gate(site: Weights, tensor: Tensor) -> bool:
    is_alone = site.call.kind == "sigmoid" and site.heads == 1
    return (is_alone or bool(site.returned_by)) and not (tensor < 0).any()


def _levels(traces: Traces, flat: set[Call]) -> list[Weights]:
    """The last weights within each line, the last after those over the lines, and their product."""
    if traces.positions is None or traces.positions[0].shape[1] == 1:
        return []
    one, other = traces.positions
    filled = [int((each >= 0).any(-1).sum(1).max()) for each in traces.positions]
    counts = {(one.shape[1], other.shape[1]), (filled[0], filled[1])}
    words = sentences = None
    for call in (each for each in traces.calls() if each not in flat and each.kind not in _JOINS):
        if words and words.looped and call.place == words.call:
            continue
        tensor = traces.longer.events[call].result
        for axis in (axis for axis in range(tensor.ndim) if traces.sums_to_one(call, axis)):
            if (site := _site(traces, call, [axis], "words")) is None or _is_plain_mean(site, traces.longer):
                continue
            family = [each for each in traces.longer.events if each.place == call]
            is_alone = _covers(traces.longer, [call], axis, one, filled[0])
            if is_alone or (not call.ordinal and _covers(traces.longer, family, axis, one, filled[0])):
                words, sentences = replace(site, heads=1, looped=not is_alone), None
                break
            is_output = same_values(tensor, first_tensor(traces.longer.result))
            if site.heads == 1 and traces.sizes(call)[axis] in counts and not is_output:
                sentences = replace(site, keys="sentences")
                break
    if not (words and sentences):
        return list(filter(None, [words, sentences]))
    name = f"{words.name} times {sentences.name}"
    return [words, sentences, replace(sentences, name=name, keys="words and sentences", words=words)]


def _covers(seen: Trace, family: list[Call], axis: int, positions: Tensor, filled: int) -> bool:
    """Whether these calls, one after another, weigh the cells of each line."""
    done = 0
    for tensor in (seen.events[call].result for call in family):
        if tensor.ndim <= axis:
            return False
        keys = tensor.shape[axis]
        own = positions[:, done : (done := done + tensor.numel() // keys // len(positions))]
        if not own.numel() or keys not in (used_width(own), used_width(positions), positions.shape[-1]):
            return False
    return done in (filled, positions.shape[1])


def _is_resized(call: Call, traces: Traces) -> bool:
    return any(pair[0] != pair[1] and pair not in traces.lengths for pair in traces.sizes(call))


def _is_plain_mean(site: Weights, seen: Trace) -> bool:
    """`mask / mask.sum()`, as against scores that happen to be equal on this input, or to single out one word."""
    event = seen.events[site.call]
    tensor, axis = event.result.nan_to_num(), site.axes[-1]
    if site.call.kind in _SOFTMAXES or event.is_smooth or (seen.wide and (tensor.count_nonzero(axis) == 1).all()):
        return False
    exponentials = (other.result for call, other in seen.events.items() if call.kind == "exp")
    is_level = bool(((tensor == 0) | (tensor == tensor.amax(axis, keepdim=True))).all())
    return is_level and all(other.numel() != tensor.numel() for other in exponentials)
