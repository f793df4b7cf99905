"""The columns that are wanted beside a record's input and label."""

from collections.abc import Iterable
from typing import Any

from auditor._data.cells import encodable
from auditor._data.formats.table import Row, Table
from auditor._data.records.columns import cell_at, find_column, outermost


class OtherColumns:
    """Asking for one changes nothing else: it may be the text, the label or a variable as well."""

    def __init__(self, table: Table, wanted: Iterable[str]) -> None:
        found = {name: find_column(table, name, "Add it to the data, or ask for one of these") for name in wanted}
        self._paths = found
        self.outermost = {outermost(table, path) for path in found.values()}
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
