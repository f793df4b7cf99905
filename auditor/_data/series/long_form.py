"""Time series as a table with a row for each record and step, and a column for each variable."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from auditor._data import names
from auditor._data.cells import identity_in, label_in
from auditor._data.formats.table import Table, numbered
from auditor._data.labels import folded, label_text
from auditor._data.numbers import NotANumber, TableNumbers
from auditor._data.profile import profiles_of
from auditor._data.records.columns import all_named, first_named, named
from auditor._data.records.other_columns import OtherColumns
from auditor._data.records.record import Fields
from auditor._data.series.dataset import SeriesDataset, series_dataset, series_label
from auditor._data.series.record import SeriesRecord, Variables
from auditor._data.series.spacing import step_numbers
from auditor._data.series.steps import Step, step_in, timeline_of
from auditor._util.errors import AuditError
from auditor._util.wording import counted

_ROWS_TRIED = 1000
_TOTALS = ("total", "totals", "subtotal", "grand total", "sum")


@dataclass
class _Rows:
    """Those of one record."""

    number: int
    label: Any = None
    lines: list[int] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    values: list[np.ndarray] = field(default_factory=list)
    cells: dict[str, Any] = field(default_factory=dict)

    def add_cells(self, cells: dict[str, Any], where: str) -> None:
        """Like the label, each of the other columns has one value for the whole record."""
        for name, cell in cells.items():
            earlier = self.cells.get(name)
            if earlier is not None and cell is not None and cell != earlier:
                raise AuditError(f"{where} has another '{name}' than its earlier rows. Give it one.")
            self.cells[name] = cell if earlier is None else earlier


def read_long_form(table: Table, wanted: Fields, others: OtherColumns) -> SeriesDataset | None:
    """None if the table is not one. It is held whole, since a record's rows can be anywhere."""
    ids = all_named(table.columns, names.SERIES_IDS)
    step_column = first_named(table.columns, names.STEPS)
    if wanted.text or wanted.pair or not ids or step_column is None or named(table.columns, names.TEXT):
        return None
    id_column = next((column for column in ids if len(ids) > 1 and _repeats(table, column)), ids[0])
    rest = [column for column in table.columns if column not in (id_column, step_column)]
    if _holds_text(table, id_column, rest):
        return None
    label = series_label(table, wanted, rest)
    outcomes = named(rest, names.LABELS[0] | names.OUTCOMES)  # one that is not the label would give it away
    unnamed = [column for at, column in enumerate(table.columns) if column in ("", numbered(at))]
    counters = named(rest, names.ROW_NUMBERS)
    columns = [column for column in rest if column not in (label, *outcomes, *unnamed, *counters, *ids)]
    table.require([id_column, step_column, label, *columns])
    found, numeric = _by_record(table, id_column, step_column, label, columns, others)
    variables = [column for column, is_variable in zip(columns, numeric, strict=True) if is_variable]
    if not variables:
        raise AuditError(f"{table.name} has records and steps, but no variable. Add a column of numbers for each.")
    if all(len(rows.steps) == 1 for rows in found.values()) and len({rows.steps[0] for rows in found.values()}) > 1:
        raise AuditError(
            f"Each row of {table.name} has its own '{id_column}', so no record would have a second step. "
            "Give the column that tells the records apart the name 'record_id'."
        )
    notes = []
    if unread := [column for column in rest if column not in (label, *variables)]:
        notes.append(f"Not read as variables: {', '.join(repr(table.shown(column)) for column in unread[:9])}.")
    arrays = _on_a_grid(list(found.values()), table, step_column, notes)
    records = [
        SeriesRecord(rows.number, label=rows.label, id=identity, columns=rows.cells, series=series[:, numeric])
        for (identity, rows), series in zip(found.items(), arrays, strict=True)
    ]
    described = Variables(len(variables), tuple(variables), 1)
    return series_dataset(table, f"{id_column} by {step_column}", label, described, lambda: iter(records), notes)


def _repeats(table: Table, column: str) -> bool:
    """An id that never does is a row number."""
    seen = set()
    for row in table.rows_with([column]):
        if (identity := identity_in(row.get(column))) in seen:
            return True
        if identity is not None:
            seen.add(identity)
    return False


def _holds_text(table: Table, id_column: str, columns: Sequence[str]) -> bool:
    """Texts often come with an id and a date too. A series may have a remark, which then repeats."""
    profiles = profiles_of(islice(table.rows(), _ROWS_TRIED), table.columns)
    one_row_each = len(profiles[id_column].values) == profiles[id_column].rows
    wordy = [column for column in columns if profiles[column].has_phrases]
    known = named(wordy, names.KNOWN - names.LABELS[0])
    return bool(known) or any(one_row_each or not profiles[column].repeats for column in wordy)


def _by_record(
    table: Table, id_column: str, step_column: str, label: str | None, variables: Sequence[str], others: OtherColumns
) -> tuple[dict[str, _Rows], np.ndarray]:
    """Also flags the columns that are variables. One that holds only text is a remark."""
    found: dict[str, _Rows] = {}
    numbers = TableNumbers(table.may_group_thousands)
    faults: dict[int, AuditError] = {}  # each column's first
    has_numbers = np.zeros(len(variables), bool)
    for line, row in enumerate(table.rows(), 1):
        if (identity := identity_in(row.get(id_column))) is None:
            raise AuditError(
                f"{table.name}, row {line} has no '{id_column}'. "
                "Give every row its record's, and remove any of totals or units."
            )
        if identity.casefold() in _TOTALS:
            raise AuditError(f"{table.name}, row {line} is a row of totals, not a step of a record. Remove it.")
        rows = found.get(identity) or found.setdefault(identity, _Rows(len(found) + 1))
        where = f"{table.name}, record {rows.number} (row {line})"
        if (step := step_in(row.get(step_column))) is None:
            raise AuditError(
                f"{where} has no step that can be read in '{step_column}'. "
                "Write each step as a number, as HH:MM, or as an ISO date and time.",
                quote=str(row.get(step_column) or "")[:40] or None,
            )
        values = np.empty(len(variables), np.float32)
        rows.lines.append(line)
        rows.steps.append(step)
        rows.values.append(values)
        for place, column in enumerate(variables):
            try:
                values[place] = numbers.read(row.get(column), where)
            except NotANumber as error:
                values[place] = np.nan
                if place not in faults:
                    faults[place] = AuditError(
                        f"{where} has {error}, in '{table.shown(column)}'. "
                        "Write a number, or nothing if it is missing.",
                        quote=error.quote,
                    )
                has_numbers[place] |= error.is_numeric
        has_numbers |= ~np.isnan(values)
        if label is not None and label_text(truth := label_in(row.get(label), table.class_names.get(label))):
            if rows.label is not None and rows.label != truth and folded(str(rows.label)) != folded(str(truth)):
                raise AuditError(f"{where} has another '{table.shown(label)}' than its earlier rows. Give it one.")
            rows.label = truth
        rows.add_cells(others.cells_in(row), where)
    if fault := next((fault for place, fault in faults.items() if has_numbers[place]), None):
        raise fault
    numbers.check_marks()
    return found, np.array([place not in faults for place in range(len(variables))], bool)


def _on_a_grid(found: Sequence[_Rows], table: Table, step_column: str, notes: list[str]) -> list[np.ndarray]:
    """A step that has no row is one with nothing observed."""

    def where(record: int, row: int) -> str:
        return f"{table.name}, record {record + 1} (row {found[record].lines[row]})"

    timeline = timeline_of([rows.steps for rows in found], step_column, where, notes)
    arrays = []
    for rows, numbers in zip(found, step_numbers(timeline, step_column, where), strict=True):
        arrays.append(np.full((max(numbers) + 1, len(rows.values[0])), np.nan, np.float32))
        arrays[-1][numbers] = rows.values
    if filled := sum(map(len, arrays)) - sum(len(rows.steps) for rows in found):
        notes.append(f"{counted(filled, 'step')} with no row counted as having nothing observed.")
    return arrays
