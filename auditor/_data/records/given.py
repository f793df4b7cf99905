"""The columns that a model reads besides its text, such as a price."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from auditor._data.cells import encodable
from auditor._data.literals import literal_in
from auditor._data.numbers import NotANumber, TableNumbers
from auditor._data.records.dataset import Dataset
from auditor._data.records.record import Record
from auditor._util.errors import AuditError
from auditor._util.wording import counted

_MOST_LOST = 0.1  # of the records; and of the cells of a column of numbers, that may be something else
_WHOLE = re.compile(r"[-+]?\d+|true|false", re.IGNORECASE)
_CODE = re.compile(r"0\d+")  # such as a postcode


def with_given(dataset: Dataset, names: Sequence[str], also_asked: Sequence[str], may_group_thousands: bool) -> Dataset:
    """Moves these from each record's `columns` to its `given`. A record that lacks one is left out, and counted."""
    columns = {name: _Column(name, dataset.name, may_group_thousands) for name in names}
    total, lost = 0, []
    for record in dataset.records():
        total += 1
        for column in columns.values():
            column.see(record)
    for column in columns.values():
        column.settle()

    def given_in(record: Record) -> dict[str, Any]:
        return {name: column.value(record.columns[name]) for name, column in columns.items()}

    for record in dataset.records():
        lost += [(record.row, name) for name, value in given_in(record).items() if value is None][:1]
    if lost:
        row, name = lost[0]
        count = f"{counted(len(lost), 'record')} of {total:,} (first: record {row:,}, in '{name}')"
        if len(lost) > _MOST_LOST * total:
            raise AuditError(
                f"In {dataset.name}, a cell that the model reads is empty in {count}. "
                "Fill those cells as they are filled when the model is served, or take those records out."
            )
        dataset.note(f"Skipped, since a cell that the model reads is empty: {count}.")

    def records() -> Iterator[Record]:
        for record in dataset.records():
            if None not in (given := given_in(record)).values():
                yield replace(record, given=given, columns={name: record.columns[name] for name in also_asked})

    return replace(dataset, records=records)


class _Column:
    """All of its cells decide its type, so that a model gets the same type in every row and from every format."""

    def __init__(self, name: str, file: str, may_group_thousands: bool) -> None:
        self._name, self._file, self._reader = name, file, TableNumbers(may_group_thousands)
        self._numbers = self._others = 0
        self._first_other: tuple[int, NotANumber] | None = None
        self._all_whole, self._has_codes = True, False

    def see(self, record: Record) -> None:
        cell = record.columns[self._name]
        try:
            number = self._reader.read(cell, f"{self._file}, record {record.row:,}, '{self._name}'")
        except NotANumber as error:
            self._others += 1
            self._first_other = self._first_other or (record.row, error)
            return
        if not math.isnan(number):
            self._numbers += 1
            self._all_whole &= bool(_WHOLE.fullmatch(str(cell).strip()))
            self._has_codes |= isinstance(cell, str) and bool(_CODE.fullmatch(cell.strip()))

    @property
    def _is_numeric(self) -> bool:
        return not self._others and not self._has_codes

    def settle(self) -> None:
        if self._is_numeric:
            self._reader.check_marks()
        elif self._first_other and not self._has_codes and self._others <= _MOST_LOST * self._numbers:
            row, error = self._first_other
            raise AuditError(
                f"{self._file}, record {row:,} has {error} in '{self._name}', which the model reads. Fix that cell.",
                quote=error.quote,
            )

    def value(self, cell: Any) -> Any:
        """None if it is empty."""
        if self._is_numeric:
            number = self._reader.read(cell, "")
            if math.isnan(number):
                return None
            return number if not self._all_whole else int(cell) if str(cell).strip()[-1].isdigit() else int(number)
        if isinstance(parsed := literal_in(cell), list | None):
            return parsed
        return text if (text := encodable(str(cell))).strip() else None
