"""The plain data that sections are made of, and that formats lay out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NamedTuple

from auditor._results.summary import Result


class Fact(NamedTuple):
    label: str
    text: str


class Toned(NamedTuple):
    """A cell that a format may colour. Its text alone says all."""

    text: str
    tone: str  # a verdict, or "warning", "best", "strong" or "faint"


Cell = str | Toned


@dataclass(frozen=True)
class Row:
    cells: Sequence[Cell]  # the first is the row's name; those left off the end are empty
    required: bool = False


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Row]
    _: KW_ONLY
    numbers: Collection[int] = ()  # the columns that hold one number each
    caption: str = ""
    remarks: Sequence[Row] = ()  # rows that have a name, and a sentence in the place of figures


@dataclass(frozen=True)
class Scale:
    least: float
    most: float
    label: str = ""
    unit: str = ""
    exact: bool = True  # else a format may widen it to round numbers

    @classmethod
    def around(cls, values: Sequence[float], label: str = "", unit: str = "", least_span: float = 0.01) -> "Scale":
        """It covers the values and zero."""
        least = min([0.0, *values])
        return cls(least, max([0.0, least + least_span, *values]), label, unit, exact=False)


@dataclass(frozen=True)
class Curve:
    name: str
    points: Sequence[tuple[float, float]]
    role: Literal["first", "second", "yardstick"]
    dots: bool = False
    counts: Sequence[float] = ()  # how many records each point stands for


@dataclass(frozen=True)
class Curves:
    title: str
    curves: Sequence[Curve]
    across: Scale
    up: Scale


@dataclass(frozen=True)
class Histogram:
    title: str
    samples: Mapping[str, Sequence[float]]
    across: Scale


@dataclass(frozen=True)
class Intervals:
    title: str
    lines: Sequence[tuple[str, Result | None]]
    across: Scale


@dataclass(frozen=True)
class HeadMap:
    title: str
    heads: Sequence[Mapping[str, Any]]  # the rows of heads.parquet
    column: str
    best: str | None
    middle: float | None  # values on its two sides mean opposite things


class Tradeoff(NamedTuple):
    method: str
    passes: float
    gain: Result
    verdict: str


@dataclass(frozen=True)
class Tradeoffs:
    title: str
    points: Sequence[Tradeoff]
    up: Scale
    budget: float | None


Chart = Curves | Histogram | Intervals | HeadMap | Tradeoffs


@dataclass(frozen=True)
class Section:
    """A format that can draw shows its charts, and one that cannot shows its tables and their key."""

    title: str
    _: KW_ONLY
    tables: Sequence[Table] = ()
    legend: Sequence[Fact] = ()  # a column's heading, and what it stands for
    key: str = ""
    paragraphs: Sequence[str] = ()
    charts: Mapping[str, Sequence[Chart]] = field(default_factory=dict)  # in groups, of which one is shown at a time


def text_of(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell.text


def verdict_cell(verdict: str) -> Cell:
    return "" if verdict == "info" else Toned(verdict, verdict)
