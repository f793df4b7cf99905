"""What every format is read into."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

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

    def rows_with(self, columns: Collection[str]) -> Iterator[Row]:
        """Rows that hold at least these columns."""
        return self.rows_of(columns) if self.rows_of else self.rows()

    def shown(self, column: str) -> str:
        """What messages, notes and reports call a column."""
        return numbered(self.columns.index(column)) if column in self.private else column


def numbered(index: int) -> str:
    """The name of a column that has none."""
    return f"column {index + 1}"
