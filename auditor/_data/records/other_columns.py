"""The columns that are wanted beside a record's input and label."""

from collections.abc import Iterable
from typing import Any

from auditor._data import names
from auditor._data.cells import encodable
from auditor._data.formats.table import Row, Table
from auditor._data.records.columns import cell_at, find_column, named, outermost


class OtherColumns:
    """Asking for one changes nothing else: it may be the text, the label or a variable as well."""

    def __init__(self, table: Table, wanted: Iterable[str], given: Iterable[str] = ()) -> None:
        """But those that are `given` to the model as they are get no role by a guess."""
        remedy = "The model reads it: add it to the data, or name one of these in wrap(columns=...)"
        read = {name: find_column(table, name, remedy) for name in given}
        self.reserved = {column for column in read.values() if not named([column], names.TEXT)}
        found = {name: find_column(table, name, "Add it to the data, or ask for one of these") for name in wanted}
        self._paths = found | read
        self.outermost = {outermost(table, path) for path in self._paths.values()}
        table.require(self.outermost)

    def cells_in(self, row: Row) -> dict[str, Any]:
        """As the file has them. An empty cell is None in every format."""
        cells = {}
        for name, path in self._paths.items():
            cell = cell_at(row, path)
            if isinstance(cell, str):
                cell = encodable(cell) or None
            cells[name] = None if cell != cell else cell
        return cells
