"""The record that the top of a page draws, cut down to what makes its point."""

from collections.abc import Iterator
from itertools import pairwise

from auditor._render.sections.drawing import Drawing, DrawnUnit

_MOST_IN_LINE, _AROUND, _STRONGEST = 60, 6, 3


def excerpt(drawn: Drawing) -> Iterator[DrawnUnit | str]:
    """What was taken out and what each method puts first, with their neighbours. A string stands between units."""
    units, every = drawn.units, range(len(drawn.units))
    shown = {at for at in every if units[at].is_taken_out}
    for levels in zip(*(unit.levels for unit in units), strict=True):
        shown |= set(sorted(every, key=levels.__getitem__, reverse=True)[:_STRONGEST])
    if not drawn.in_line:
        yield from (units[at] for at in sorted(shown))
        return
    reach = _AROUND if len(units) > _MOST_IN_LINE else len(units)
    near = [at for at in every if any(abs(at - other) <= reach for other in shown)]
    for earlier, at in pairwise([-1, *near, len(units)]):
        if at > earlier + 1:
            yield "…"
        if at < len(units):
            yield from ["▸"] * (earlier >= 0 and units[at].segment != units[earlier].segment)
            yield units[at]
