"""Opens data as whichever kind of input it holds."""

from collections.abc import Callable, Iterable

from auditor._data.formats import Data, open_table
from auditor._data.formats.table import Table
from auditor._data.records.dataset import Dataset
from auditor._data.records.other_columns import OtherColumns
from auditor._data.records.record import Fields
from auditor._data.records.texts import read_texts
from auditor._data.series import read_series
from auditor._util.errors import AuditError

# Each gives None if the table does not hold its kind. The last takes any table, or says why it cannot.
_READERS: tuple[Callable[[Table, Fields, OtherColumns], Dataset | None], ...] = (read_series, read_texts)


def open_dataset(data: Data, fields: Fields, columns: Iterable[str] = ()) -> Dataset:
    """`columns` names the other cells that each record is to carry."""
    table = open_table(data, [name for name in (fields.text, fields.pair, fields.label) if name is not None])
    if not table.columns or next(table.rows(), None) is None:
        raise AuditError(f"There are no records in {table.name}. Check that it is the right data, and was saved whole.")
    others = OtherColumns(table, columns)
    return next(dataset for read in _READERS if (dataset := read(table, fields, others)))
