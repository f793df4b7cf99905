"""Time series: a record is a grid of steps by variables."""

from auditor._data.formats.table import Table
from auditor._data.records.other_columns import OtherColumns
from auditor._data.records.record import Fields
from auditor._data.series.dataset import SeriesDataset
from auditor._data.series.long_form import read_long_form
from auditor._data.series.nested import read_nested
from auditor._data.series.record import SeriesRecord
from auditor._data.series.variables import column_order

__all__ = ["SeriesDataset", "SeriesRecord", "column_order", "read_series"]


def read_series(table: Table, wanted: Fields, others: OtherColumns) -> SeriesDataset | None:
    return read_nested(table, wanted, others) or read_long_form(table, wanted, others)
