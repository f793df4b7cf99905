"""What every format is read into."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from auditor._util.errors import AuditError

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Table:
    """A file's rows by column name, before any column has a role."""

    format: str  # in words, for the report
    columns: Sequence[str]
    rows: Callable[[], Iterator[Row]]
    notes: list[str] = field(default_factory=list)
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by column, where the file has them
    rows_of: Callable[[Collection[str]], Iterator[Row]] | None = None  # where reading fewer columns is faster
    name: str = ""
    sha256: str = ""
    private: frozenset[str] = frozenset()  # columns whose name may be a cell: a guessed header, or a key that is an id
    faults: Mapping[str, str] = field(default_factory=dict)  # why a column cannot be read; no matter unless it is used
    may_group_thousands: bool = False  # with points, as people do whose spreadsheets write semicolons

    def require(self, columns: Iterable[str | None]) -> None:
        for column in columns:
            if column is not None and column in self.faults:
                raise AuditError(self.faults[column])

    def rows_with(self, columns: Collection[str]) -> Iterator[Row]:
        """Rows that hold at least these columns."""
        return self.rows_of(columns) if self.rows_of else self.rows()

    def shown(self, column: str) -> str:
        """What messages, notes and reports call a column."""
        return numbered(self.columns.index(column)) if column in self.private else column


def numbered(index: int) -> str:
    """The name of a column that has none."""
    return f"column {index + 1}"
