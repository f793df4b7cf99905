"""Opens data as whichever kind of input it holds."""

from collections.abc import Callable, Iterable
from dataclasses import astuple

from auditor._data.formats import Data, open_table
from auditor._data.formats.table import Table
from auditor._data.names import plain_name
from auditor._data.records.columns import named
from auditor._data.records.dataset import Dataset
from auditor._data.records.other_columns import OtherColumns
from auditor._data.records.record import Fields
from auditor._data.records.texts import read_texts
from auditor._data.series import read_series
from auditor._util.errors import AuditError

# Each gives None if the table does not hold its kind. The last takes any table, or says why it cannot.
_READERS: tuple[Callable[[Table, Fields, OtherColumns], Dataset | None], ...] = (read_series, read_texts)


def open_dataset(data: Data, fields: Fields, columns: Iterable[str] = (), trained_on: Fields | None = None) -> Dataset:
    """`columns` names the other cells that each record is to carry. `trained_on` goes before any guess."""
    return dataset_in(table_in(data, fields, trained_on), fields, columns, trained_on)


def table_in(data: Data, fields: Fields, trained_on: Fields | None = None, answer: str | None = None) -> Table:
    names = [name for each in (fields, trained_on or Fields()) for name in astuple(each) if name is not None]
    table = open_table(data, [*names, *filter(None, [answer])])
    if not table.columns or next(table.rows(), None) is None:
        raise AuditError(f"There are no records in {table.name}. Check that it is the right data, and was saved whole.")
    return table


def dataset_in(
    table: Table, fields: Fields, columns: Iterable[str], trained_on: Fields | None, given: Iterable[str] = ()
) -> Dataset:
    """`given` names further cells to carry, which the model reads."""
    fields = _as_trained(table, fields, trained_on) if trained_on else fields
    others = OtherColumns(table, columns, given)
    return next(dataset for read in _READERS if (dataset := read(table, fields, others)))


def _as_trained(table: Table, wanted: Fields, trained_on: Fields) -> Fields:
    def column(name: str | None) -> str | None:
        alike = [name] if name in table.columns else named(table.columns, [plain_name(name)]) if name else []
        return alike[0] if len(alike) == 1 else None

    text, pair, label = map(column, astuple(trained_on))
    is_missing = not text or (trained_on.pair and not pair)
    if wanted.text or wanted.pair or is_missing or wanted.label in {text, pair} - {None}:
        return wanted
    return Fields(text, pair, wanted.label or label)
