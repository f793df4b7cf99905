"""Reads a column of steps, be they numbers, clock times or dates, as places on one line of time."""

import math
import re
from calendar import monthrange
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from fractions import Fraction
from itertools import accumulate, chain, pairwise
from typing import Any, Literal, NamedTuple

from auditor._data import names
from auditor._util.errors import AuditError

HOUR, DAY = 3600, 86_400
MOST_ROWS = Fraction(2, 3)  # where so many keep to a pattern, the others are strays
_CLOCK = re.compile(r"(\d{1,9}):([0-5]\d)(?::([0-5]\d))?")
_MONTH = re.compile(r"\d{4}-\d\d")
_PACKED_DATE = re.compile(r"(?:19|20)\d\d(?:\d\d){1,5}")  # from YYYYMM to YYYYMMDDHHMMSS
_CYCLES = {"hour": range(24), "month": range(1, 13)}  # numbers that may start again

Place = int | Fraction
Where = Callable[[int, int], str]  # names a row, by the index of its record and its index within that


class Step(NamedTuple):
    kind: Literal["number", "clock time", "date"]
    value: Any  # a Place, in seconds for a clock time; or a datetime


@dataclass(frozen=True)
class Timeline:
    places: list[list[Place]]  # of each record's rows, in the file's order
    unit: Literal["number", "second", "month"]
    has_origin: bool = False  # whether 0 or 1 may be where every record begins


def step_in(cell: Any) -> Step | None:
    text = str(cell).strip()
    if text.isdecimal() and len(text) < 20:
        return Step("number", int(text))
    if clock := _CLOCK.fullmatch(text):
        return Step("clock time", HOUR * int(clock[1]) + 60 * int(clock[2]) + int(clock[3] or 0))
    try:
        return Step("number", _place(float(text.replace(",", "."))))
    except (ValueError, OverflowError):
        pass
    try:
        return Step("date", datetime.fromisoformat(f"{text}-01" if _MONTH.fullmatch(text) else text))
    except ValueError:
        return None


def timeline_of(records: Sequence[Sequence[Step]], column: str, where: Where, notes: list[str]) -> Timeline:
    ((kind, _),) = Counter(step.kind for steps in records for step in steps).most_common(1)
    for record, steps in enumerate(records):
        for row, step in enumerate(steps):
            if step.kind != kind:
                raise AuditError(
                    f"{where(record, row)} has a {step.kind} in '{column}', among {kind}s. Write it as the others are."
                )
    values = [[step.value for step in steps] for steps in records]
    if kind == "clock time":
        return _of_clock_times(values, column, where, notes)
    if dates := values if kind == "date" else _unpacked_dates(values):
        return _of_dates(dates, column, where)
    cycle = _CYCLES.get(names.plain_name(column))
    if cycle and _starts_again(values, cycle):
        notes.append(f"'{column}' was read in the order of the rows, with {cycle[0]} after {cycle[-1]}.")
        return Timeline([_unwound(places, len(cycle)) for places in values], "number")
    return Timeline(values, "number", has_origin=True)


def _place(number: float) -> Place:
    return int(number) if number.is_integer() else Fraction(number).limit_denominator(1000)


def _starts_again(records: list[list[Place]], cycle: range) -> bool:
    """Such numbers may as well count from admission, so only a step straight from the last to the first shows it."""
    return (
        any((cycle[-1], cycle[0]) in pairwise(places) for places in records)
        and all(place in cycle for place in chain(*records))
        and all(_is_in_order(places, len(cycle)) for places in records)
    )


def _is_in_order(places: Sequence[Place], period: int) -> bool:
    """Rising; or passing the end of the period once. With a long pause, that may as well be a shuffle."""
    falls = sum(later < earlier for earlier, later in pairwise(places))
    passes_once = falls == 1 and places[-1] <= places[0]
    return not falls or (passes_once and _longest_pause(_unwound(places, period)) < period / 2)


def _unwound(places: Sequence[Place], period: int) -> list[Place]:
    turns = accumulate((later < earlier for earlier, later in pairwise(places)), initial=0)
    return [place + turn * period for place, turn in zip(places, turns, strict=True)]


def _of_clock_times(records: list[list[Place]], column: str, where: Where, notes: list[str]) -> Timeline:
    as_written = Timeline(records, "second", has_origin=True)
    if max(chain(*records)) >= DAY:  # time elapsed
        return as_written
    nights = [record for record, times in enumerate(records) if _longest_pause(times) > DAY / 2]
    disordered = [record for record, times in enumerate(records) if not _is_in_order(times, DAY)]
    if not disordered:
        unwound = [_unwound(times, DAY) for times in records]
        if unwound != records:
            notes.append(f"'{column}' was read in the order of the rows, past midnight.")
            return Timeline(unwound, "second")
        if nights:
            notes.append(f"'{column}' was read within one day. If a record runs past midnight, add the dates.")
        return as_written
    every_time = set(chain(*records))
    over_midnight = min(every_time) + DAY - max(every_time)
    if nights or _longest_pause(list(every_time)) > max(2 * over_midnight, DAY / 4):
        raise AuditError(
            f"{where((nights or disordered)[0], 0)} may run past midnight, and the order of the rows does not tell. "
            f"Put each record's rows in the order of time, or write dates in '{column}', as in 2024-01-31 22:00."
        )
    return as_written


def _longest_pause(times: Sequence[Place]) -> Place:
    return max((later - earlier for earlier, later in pairwise(sorted(times))), default=0)


def _unpacked_dates(records: list[list[Place]]) -> list[list[datetime]] | None:
    """None unless every number is a date without its separators."""
    dates = {}
    for number in set(chain(*records)):
        if not _PACKED_DATE.fullmatch(text := str(number)) or len(text) != len(str(records[0][0])):
            return None
        try:
            dates[number] = datetime.fromisoformat(f"{text[:6]}{text[6:8] or '01'}T{text[8:] or '00'}")
        except ValueError:
            return None
    return [[dates[number] for number in numbers] for numbers in records]


def _of_dates(records: list[list[datetime]], column: str, where: Where) -> Timeline:
    if _are_monthly(records, column, where):
        return Timeline([[12 * date.year + date.month for date in dates] for dates in records], "month")
    # Across a change to summer time, hours keep pace with UTC, and days with the local clock.
    in_utc = [[_place(date.replace(tzinfo=date.tzinfo or UTC).timestamp()) for date in dates] for dates in records]
    if len({date.utcoffset() for date in chain(*records)}) == 1:
        return Timeline(in_utc, "second", has_origin=True)
    local = [[_place(date.replace(tzinfo=UTC).timestamp()) for date in dates] for dates in records]
    return Timeline(max(in_utc, local, key=_evenness), "second", has_origin=True)


def _evenness(records: list[list[Place]]) -> tuple[int, int]:
    gaps = Counter(int(later - earlier) for places in records for earlier, later in pairwise(sorted(places)))
    if not gaps or 0 in gaps:
        return 0, 0
    usual = max(gaps, key=lambda gap: (gaps[gap], -gap))
    return math.gcd(*gaps), sum(count for gap, count in gaps.items() if gap % usual == 0)


def _are_monthly(records: list[list[datetime]], column: str, where: Where) -> bool:
    """Whether each record keeps to one day of the month. Refuses a few rows that do not."""
    later_rows = sum(len(dates) - 1 for dates in records)
    later_months = sum(len({(date.year, date.month) for date in dates}) - 1 for dates in records)
    if not later_rows or later_months < MOST_ROWS * later_rows:
        return False
    strays = [(record, row) for record, dates in enumerate(records) for row in _off_the_usual_day(dates)]
    if strays and later_rows - len(strays) >= MOST_ROWS * later_rows and not _are_days_apart(records):
        raise AuditError(
            f"{where(*strays[0])} is not on the same day of the month as the other rows, so the steps are not "
            f"evenly spaced. Remove that row, or write only the year and month in '{column}', as in 2024-01."
        )
    return not strays and later_months == later_rows


def _off_the_usual_day(dates: list[datetime]) -> list[int]:
    def is_on(date: datetime, day: int) -> bool:
        return date.day == min(day, monthrange(date.year, date.month)[1])

    days = dict.fromkeys([*(date.day for date in dates), 31])
    return min(([row for row, date in enumerate(dates) if not is_on(date, day)] for day in days), key=len)


def _are_days_apart(records: list[list[datetime]]) -> bool:
    """Steps of 28 or 30 days often fall on the same day of the month."""
    return math.gcd(*(date.toordinal() - dates[0].toordinal() for dates in records for date in dates)) >= 7
