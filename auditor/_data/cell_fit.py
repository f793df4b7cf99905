"""Whether a user's scores belong to the cells of the time series."""

from collections.abc import Mapping, Sequence

from auditor._data.records import Record, Variables
from auditor._data.span_fit import ScoredSpan
from auditor._util.errors import AuditError

CELL_SPANS = "In a series, segment counts the variables from 0, and a span holds the steps start to end - 1, from 0."


class CellFit:
    """Shown every record in turn."""

    def __init__(self, name: str, by_row: Mapping[int, Sequence[ScoredSpan]], variables: Variables) -> None:
        self._name, self._by_row, self._variables = name, by_row, variables

    def add(self, record: Record) -> None:
        assert record.series is not None
        (steps, count), names = record.series.shape, self._variables.names
        for span in self._by_row.get(record.row, ()):
            where = (
                f"{self._name} scores variable {span.segment}, steps {span.start} to {span.end} of record {record.row}"
            )
            if span.segment >= count or span.end > steps:
                raise AuditError(f"{where}, which has {count} variables and {steps} steps. {CELL_SPANS}")
            if names and span.text and span.text != names[span.segment]:
                raise AuditError(
                    f"{where} under another name than '{names[span.segment]}'. {CELL_SPANS}", quote=span.text[:40]
                )

    def check(self, records: int) -> None:
        if (last := max(self._by_row)) > records:
            raise AuditError(f"{self._name} scores record {last}, and the data has {records}. Rows count from 1.")
