"""What a kind of input must say for a user's heatmaps to be read and checked."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from auditor._data.records.record import Record


class ScoredSpan(NamedTuple):
    segment: int
    start: int
    end: int
    score: float
    text: str | None = None  # what the user says that it covers


SpansByRow = Mapping[int, Sequence[ScoredSpan]]


class Fit(Protocol):
    """Is shown every record in turn, and refuses heatmaps that were made for other data."""

    def add(self, record: Record) -> None: ...

    def check(self, records: int) -> None: ...


class HeatmapRules(Protocol):
    """`name` is that of the file of heatmaps. Each method refuses what breaks its rule."""

    def check_columns(self, name: str, columns: Collection[str]) -> None: ...

    def segment_in(self, cell: Any, where: str) -> int: ...

    def without_repeats(self, name: str, row: int, spans: list[ScoredSpan]) -> list[ScoredSpan]:
        """For a record in which some place has several scores."""

    def fit(self, name: str, by_row: SpansByRow) -> Fit: ...
