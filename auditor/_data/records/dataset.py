"""A source of records that can be read more than once, and what was decided in reading it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from auditor._data.cells import encodable
from auditor._data.records.heatmap_rules import HeatmapRules
from auditor._data.records.record import Fields, Record


@dataclass(frozen=True)
class Dataset:
    kind: str  # what its records hold: "text" or "series"
    name: str
    sha256: str
    format: str  # in words, for the report
    fields: Fields  # the columns chosen
    records: Callable[[], Iterator[Record]]
    notes: list[str]  # for the report; whole after one pass over the records
    heatmap_rules: HeatmapRules
    # What --pair-field takes for each unread column that could be a second text. Empty if the user named the text.
    other_texts: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def variables_sha256(self) -> str | None:
        """Of names that may come from a second file."""
        return None

    def note(self, text: str) -> None:
        if encodable(text) not in self.notes:
            self.notes.append(encodable(text))
