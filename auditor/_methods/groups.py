"""On a long text, neighbouring units are hidden together and share their score."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from auditor._core.example import Example
from auditor._core.model import Traits
from auditor._core.probe import Probe

FIRST_LEVEL, DEEPER = 5 / 8, 3 / 8  # the rows of a search, as shares of the most groups
_PARTS = 4
_PAUSES = dict.fromkeys(".!?。！？", 2) | dict.fromkeys(",;:、，；", 1)
Span = tuple[int, int]


def neighbour_groups(example: Example, most: int) -> np.ndarray:
    """Each unit's group, for at most `most` groups of nearly equal size."""
    units = len(example.units)
    return np.arange(units) * min(units, most) // units


def searched_groups(probe: Probe, example: Example, most: int) -> np.ndarray:
    """The same, but a long text is cut into sentences, and those that matter most are cut down to their words."""
    if len(example.units) <= 2 * most:
        return neighbour_groups(example, most)
    pauses, places = _pauses(example, probe.traits.kind.narrows), np.arange(len(example.units))
    sizes: dict[Span, float] = {}
    new, left = _cut((0, len(places)), round(FIRST_LEVEL * most), pauses), round(DEEPER * most)
    while new:
        shifts = probe.hide([example], [np.array([(places < start) | (places >= end) for start, end in new])])[0].shift
        sizes |= zip(new, np.abs(shifts).tolist(), strict=True)
        new = []
        # A third of the rows at a time, so that the strongest is followed three levels down.
        for span in sorted((each for each in sizes if each[1] - each[0] > 1), key=lambda each: -sizes[each]):
            if left > 0 and len(new) < DEEPER * most / 3:
                del sizes[span]
                new += (parts := _cut(span, _PARTS, pauses))
                left -= len(parts)
    return np.searchsorted(sorted(end for _, end in sizes), places, side="right")


def _pauses(example: Example, narrows: bool) -> np.ndarray:
    """How well a cut before each unit follows the text's own structure."""
    pairs = pairwise(example.units)
    pauses = [0, *(3 if one.segment != other.segment else _PAUSES.get(one.text[-1:], 0) for one, other in pairs)]
    is_document = narrows and example.parents is not None and np.diff(example.parents, prepend=0) > 0
    return np.where(is_document, 3, pauses)


def _cut(span: Span, parts: int, pauses: np.ndarray) -> list[Span]:
    """Into equal parts, but each cut moves to the strongest pause that is nearer to it than to the next."""
    start, end = span
    if end - start <= parts + 1:
        return list(pairwise(range(start, end + 1)))
    places, step = np.arange(start + 1, end), (end - start) / parts
    cuts = set()
    for even in start + step * np.arange(1, parts):
        near = places[np.abs(places - even) <= step / 2]
        cuts.add(int(near[np.argmax(pauses[near] - np.abs(near - even) / step)]))
    return list(pairwise([start, *sorted(cuts), end]))


def shared_out(per_group: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Equal parts for a group's units, so that the sum is kept."""
    return (per_group / np.bincount(groups))[groups]


def grouping_notes(method: str, most: int, traits: Traits, examples: Sequence[Example]) -> list[str]:
    inputs, units = traits.kind.nouns.inputs, traits.kind.nouns.units
    longest = max((len(example.units) for example in examples), default=0)
    finer = ", smaller where they matter" if longest > 2 * most else ""
    note = f"On {inputs} of over {most} {units}, {method} scored up to {most} groups of neighbouring {units}{finer}."
    return [note] * (longest > most)
