"""Whether a user's scores belong to the cells of the time series."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from auditor._data.cells import whole_number
from auditor._data.records.heatmap_rules import Fit, ScoredSpan, SpansByRow
from auditor._data.records.record import Record
from auditor._data.series.record import SeriesRecord, Variables
from auditor._util.errors import AuditError

_CELL_SPANS = "In a series, segment counts the variables from 0, and a span holds the steps start to end - 1, from 0."


@dataclass(frozen=True)
class CellRules:
    variables: Variables

    def check_columns(self, name: str, columns: Collection[str]) -> None:
        if "segment" not in columns:
            raise AuditError(f"{name} has no column 'segment'. {_CELL_SPANS}")

    def segment_in(self, cell: Any, where: str) -> int:
        segment = whole_number(cell)
        if segment is None or segment < 0:
            raise AuditError(f"{where}: segment must be a whole number of at least 0. {_CELL_SPANS}")
        return segment

    def without_repeats(self, name: str, row: int, spans: list[ScoredSpan]) -> list[ScoredSpan]:
        raise AuditError(f"{name} scores a cell of record {row} twice. Keep one heatmap for each record.")

    def fit(self, name: str, by_row: SpansByRow) -> Fit:
        return _CellFit(name, by_row, self.variables)


class _CellFit:
    def __init__(self, name: str, by_row: SpansByRow, variables: Variables) -> None:
        self._name, self._by_row, self._variables = name, by_row, variables

    def add(self, record: Record) -> None:
        assert isinstance(record, SeriesRecord)
        (steps, count), names = record.series.shape, self._variables.names
        for span in self._by_row.get(record.row, ()):
            where = (
                f"{self._name} scores variable {span.segment}, steps {span.start} to {span.end} of record {record.row}"
            )
            if span.segment >= count or span.end > steps:
                raise AuditError(f"{where}, which has {count} variables and {steps} steps. {_CELL_SPANS}")
            if names and span.text and span.text != names[span.segment]:
                raise AuditError(
                    f"{where} under another name than '{names[span.segment]}'. {_CELL_SPANS}", quote=span.text[:40]
                )

    def check(self, records: int) -> None:
        if (last := max(self._by_row)) > records:
            raise AuditError(f"{self._name} scores record {last}, and the data has {records}. Rows count from 1.")
