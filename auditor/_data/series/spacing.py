"""Finds the spacing that the rows agree on. One row between two steps must not multiply the steps of every record."""

import math
from collections import Counter
from fractions import Fraction
from itertools import chain, pairwise

from auditor._data import names
from auditor._data.series.steps import DAY, HOUR, MOST_ROWS, Timeline, Where
from auditor._util.errors import AuditError

_MOST_FILLING = 20  # steps for each row of the file
_SPACINGS_TRIED = 5
# Sparse rows at whole hours can share a wider spacing by chance, so it takes more of them to show one.
_NEARLY_ALL_ROWS, _ENOUGH_ROWS, _WIDEST_BY_CHANCE = Fraction(9, 10), 20, 6


def step_numbers(timeline: Timeline, column: str, where: Where) -> list[list[int]]:
    """From 0, for each record's rows. A step that has no row keeps its number, so that the others stay in time."""
    _refuse_repeats(timeline, column, where)
    firsts = [min(places) for places in timeline.places]
    # Steps that count from admission share their start. Dates do not.
    earliest = min(firsts)
    shared_start = timeline.has_origin and earliest in (0, 1) and 2 * firsts.count(earliest) >= len(firsts)
    offsets = [
        [place - (earliest if shared_start else first) for place in places]
        for first, places in zip(firsts, timeline.places, strict=True)
    ]
    distinct = set(chain(*offsets))
    finest = Fraction(
        math.gcd(*(each.numerator for each in distinct)) or 1, math.lcm(*(d.denominator for d in distinct))
    )
    number_of = {offset: int(offset / finest) for offset in distinct}
    numbers = [[number_of[offset] for offset in record] for record in offsets]
    if stray := _first_stray(numbers, shared_start, timeline, finest, names.plain_name(column) in names.COUNTED_STEPS):
        given, needed = sum(map(len, numbers)), sum(max(record) + 1 for record in numbers)
        raise AuditError(
            f"{where(*stray)} is off the spacing of the other rows, so the steps are not evenly spaced: "
            f"{given:,} rows would need {needed:,} steps. Round '{column}' to the model's step, such as the hour, "
            "with one row for each; or, if the steps are that fine, add an empty row for each that has none."
        )
    return numbers


def _refuse_repeats(timeline: Timeline, column: str, where: Where) -> None:
    for record, places in enumerate(timeline.places):
        seen = set()
        for row, place in enumerate(places):
            if place in seen:
                raise AuditError(
                    f"{where(record, row)} repeats a '{column}'. Give each record one row for each step. "
                    "If the rows are of different days, write the date and the time together in that column."
                )
            seen.add(place)


def _first_stray(
    numbers: list[list[int]], shared_start: bool, timeline: Timeline, finest: Fraction, counted: bool
) -> tuple[int, int] | None:
    """The record and row that speak against the finest spacing, in which `numbers` count."""
    gaps = Counter(later - earlier for record in numbers for earlier, later in pairwise(sorted({0, *record})))
    total = gaps.total()
    if not total or gaps[1] > MOST_ROWS * total:
        return None
    is_whole = _is_whole_unit(timeline, finest, min(gaps), counted)
    spacings = sorted(gaps.keys() - {1}, key=lambda gap: (-gaps[gap], gap))[:_SPACINGS_TRIED]
    strays = {spacing: _strays(numbers, spacing, shared_start) for spacing in spacings}
    if not strays:
        return None

    def agreeing(spacing: int) -> int:
        rows = total - len(strays[spacing])
        if timeline.unit == "second" and spacing * finest % DAY == 0:
            # Once the clocks have changed, each local midnight in UTC is off, but only one gap is.
            return max(rows, sum(count for gap, count in gaps.items() if gap % spacing == 0))
        return rows

    for spacing in sorted(spacings, key=agreeing, reverse=True):
        if is_whole and (counted or spacing <= _WIDEST_BY_CHANCE):
            shown = total >= _ENOUGH_ROWS and agreeing(spacing) >= _NEARLY_ALL_ROWS * total
        else:
            shown = agreeing(spacing) >= MOST_ROWS * total
        if shown:
            return strays[spacing][0]
    too_sparse = sum(max(record) + 1 for record in numbers) > _MOST_FILLING * sum(map(len, numbers))
    seldom_seen = not is_whole and 4 * gaps[1] < gaps[spacings[0]]
    return strays[spacings[0]][0] if too_sparse or seldom_seen else None


def _is_whole_unit(timeline: Timeline, finest: Fraction, least_gap: int, counted: bool) -> bool:
    """Whether data is commonly kept at this spacing, with rows at any multiple of it."""
    if timeline.unit == "second":
        days_apart = least_gap * finest >= DAY - HOUR
        return finest % (DAY if days_apart else HOUR) == 0
    return finest.denominator == 1 and (counted or timeline.unit == "month" or finest < 5 or finest % 60 == 0)


def _strays(numbers: list[list[int]], spacing: int, shared_start: bool) -> list[tuple[int, int]]:
    """A record's first row may be the one that is off, so most of its rows say where its steps fall."""
    strays = []
    for record, steps in enumerate(numbers):
        phases = [step % spacing for step in steps]
        if any(phases):
            usual = 0 if shared_start else Counter(phases).most_common(1)[0][0]
            strays += [(record, row) for row, phase in enumerate(phases) if phase != usual]
    return strays
