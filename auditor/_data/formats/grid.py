"""Finds the header and the title rows in a grid of cells, from a delimited file or a sheet."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from auditor._data.formats.table import numbered
from auditor._data.names import EVERY_NAME, KNOWN, plain_name
from auditor._data.profile import is_number, word_count
from auditor._util.wording import counted

Cells = Sequence[Any]
_MOST_TITLE_ROWS = 30
_LONGEST_NAME = 80
_LIKE_A_NAME = re.compile(r"[^\W\d]+(?:[ .-][^\W\d]+){0,2}[ _]?\d{0,2}")


@dataclass(frozen=True)
class Layout:
    columns: list[str]
    start: int  # how many rows come before the records
    titles: int  # those of them that are neither blank nor the header
    header: list[str] | None
    known: int = 0  # names in the header that are well known, or that the user gave

    @property
    def in_words(self) -> str:
        return "no header" if self.header is None else "header"

    @property
    def private(self) -> frozenset[str]:
        """The names that may be a record's cells. Two well-known names prove a header, and one nearly does."""
        if max(self.known, sum(plain_name(column) in EVERY_NAME for column in self.columns)) > 1:
            return frozenset()
        named = (column for index, column in enumerate(self.columns) if column != numbered(index))
        return frozenset(column for column in named if not (self.known and _LIKE_A_NAME.fullmatch(column)))

    def notes(self, repeats: int) -> list[str]:
        notes = [f"{counted(self.titles, 'title row')} above the table skipped."] if self.titles else []
        if self.private and not self.known:
            notes.append("The first row was taken for a header. If it is a record, put a header above it.")
        return notes + ([f"{counted(repeats, 'repeat')} of the header skipped."] if repeats else [])

    def is_header(self, cells: Cells) -> bool:
        """Files joined with `cat` repeat it."""
        header = self.header
        if not header or not isinstance(cells[-1], str) or cells[-1].strip() not in (header[-1], ""):
            return False
        return _trimmed([_text(cell) for cell in cells]) == header


def is_blank(cells: Cells) -> bool:
    for cell in cells:  # noqa: SIM110 - this runs on every row, and a loop is twice as fast
        if cell is not None and (not isinstance(cell, str) or cell.strip()):
            return False
    return True


def find_layout(head: Sequence[Cells], given: Collection[str], width: int) -> Layout:
    """`given` holds the names that the user gave, and `width` is that of most rows."""
    rows = [[_text(cell) for cell in cells] for cells in head]
    names = KNOWN | {plain_name(name) for name in given if not name.isdecimal()}
    filled = [at for at, row in enumerate(rows) if any(row)]
    if not filled:
        return Layout([], 0, 0, None)
    known, at = max((_known_names(rows, at, names), -at) for at in filled[:_MOST_TITLE_ROWS])
    at = -at
    if not known:
        at = _first_of_table(rows, filled, width)
    titles = filled.index(at)
    if not known and not _looks_like_header(rows[at], [rows[below] for below in filled[titles + 1 :]]):
        return Layout([numbered(index) for index in range(width)], at, titles, None)
    return Layout(_column_names(rows[at]), at + 1, titles, _trimmed(rows[at]), known)


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).lstrip("\ufeff").strip()


def _trimmed(row: list[str]) -> list[str]:
    return row[: max((index + 1 for index, cell in enumerate(row) if cell), default=0)]


def _column(rows: Iterable[list[str]], index: int) -> Iterator[str]:
    return (row[index] for row in rows if index < len(row) and row[index])


def _known_names(rows: list[list[str]], at: int, names: Collection[str]) -> int:
    row = rows[at]
    if any(len(cell) > _LONGEST_NAME for cell in row):
        return 0
    hits = [index for index, cell in enumerate(row) if plain_name(cell) in names]
    if len(hits) != 1:
        return len(hits)
    # One name alone may be data: a class called "question", a one-word text, or "Comment:" in a title.
    below = [other for other in rows[at + 1 :] if other != row]
    if any(
        cell in _column(below, index) or (is_number(cell) and not _counts_up(row)) for index, cell in enumerate(row)
    ):
        return 0
    size = sum(map(bool, row))
    if (
        below
        and sum(sum(map(bool, other)) > size + 1 or len(_trimmed(other)) > len(row) for other in below) > len(below) / 2
    ):
        return int(at == 0 and len(row) == 1 and plain_name(row[0]) in ("text", "sentence") and any(below[0]))
    return int(at == 0 or not any(rows[at - 1]) or all(sum(map(bool, above)) < size for above in rows[:at]))


def _first_of_table(rows: list[list[str]], filled: list[int], width: int) -> int:
    """Skips rows that are narrower than the table, or that stand over a header."""
    early = filled[:_MOST_TITLE_ROWS]
    for place, at in enumerate(early if width > 1 else ()):
        sparse = all(sum(map(bool, rows[above])) < 2 for above in early[:place])
        headed = sum(map(bool, rows[at])) > 1 and (sparse or not any(rows[at - 1]))
        if headed and _looks_like_header(rows[at], [rows[below] for below in filled[place + 1 :]]):
            return at
    # Without a header, a short first row might be a broken record, unless a blank row sets it apart.
    for place, at in enumerate(early[1:], 1):
        if not any(rows[at - 1]) and all(sum(map(bool, rows[above])) < min(2, width) for above in early[:place]):
            return at
    return filled[0]


def _counts_up(row: list[str]) -> bool:
    """pandas names columns 0, 1, 2..."""
    cells = [cell for cell in row if cell]
    return len(cells) > 1 and cells == [str(number) for number in range(len(cells))]


def _looks_like_header(row: list[str], below: list[list[str]]) -> bool:
    if not below:
        return False
    columns = [list(_column((other for other in below if other != row), index)) for index in range(len(row))]
    wordy = [sum(map(word_count, cells)) >= 3 * len(cells) > 0 for cells in columns]
    if _counts_up(row):
        return any(wordy)
    if len(row) == 1:  # as a text, one word could not be audited anyway
        return wordy[0] and word_count(row[0]) == 1 and row[0].isidentifier()
    named = [(cell, cells, prose) for cell, cells, prose in zip(row, columns, wordy, strict=True) if cell]
    if any(len(cell) > _LONGEST_NAME or is_number(cell) or cell in cells for cell, cells, _ in named):
        return False
    if any(
        cells and all(map(is_number, cells)) and re.search(r"[^\W\d]{2}|[^\x00-\x7f]|^[a-zA-Z]\d?$", cell)
        for cell, cells, _ in named
    ):
        return all(word_count(cell) <= 6 and not cell.endswith((".", "!")) for cell, _, _ in named)
    return any(wordy) and all(word_count(cell) <= 3 and not cell.endswith((".", "!", "?")) for cell, _, _ in named)


def _column_names(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for index, cell in enumerate(header):
        name = cell or numbered(index)
        names[f"{name} ({numbered(index)})" if name in names else name] = None
    return list(names)
