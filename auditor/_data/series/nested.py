"""Time series held in one cell: a list of steps, each a list of the variables' values."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from auditor._data import names
from auditor._data.cells import identity_in, label_in, list_in
from auditor._data.formats.table import Table
from auditor._data.numbers import NotANumber, all_usable, number_in
from auditor._data.records.columns import first_named, named, resolve
from auditor._data.records.other_columns import OtherColumns
from auditor._data.records.record import Fields
from auditor._data.series.dataset import SeriesDataset, series_dataset, series_label
from auditor._data.series.record import SeriesRecord, Variables
from auditor._util.encoding import decoded
from auditor._util.errors import AuditError, brief
from auditor._util.paths import path_of, split_part
from auditor._util.wording import counted

FEATURES_FILE = "features.json"
_ROWS_TRIED = 100
_REMEDY = "Give each step one number for each variable, and null for a missing one."


def read_nested(table: Table, wanted: Fields, others: OtherColumns) -> SeriesDataset | None:
    """None if the table has no column of series."""
    column = _series_column(table, wanted)
    if column is None:
        return None
    label = series_label(table, wanted, [other for other in table.columns if other != column])
    id_column = first_named(table.columns, names.IDS)
    table.require([column, label])
    notes = []
    if unread := [other for other in table.columns if other not in (column, label, id_column)]:
        listed = ", ".join(repr(table.shown(other)) for other in unread[:5])
        notes.append(f"Only '{table.shown(column)}' is given to the model, and not {listed}.")

    def all_series() -> Iterator[tuple[int, Any, np.ndarray]]:
        for number, row in enumerate(table.rows(), 1):
            yield number, row, _array(_parsed(row.get(column)), f"{table.name}, record {number}")

    first, width = next(((number, array.shape[1]) for number, _, array in all_series() if array.size), (1, 0))
    if not width:
        raise AuditError(f"Every series in {table.name} is empty. {_REMEDY}")

    def records() -> Iterator[SeriesRecord]:
        for number, row, array in all_series():
            if array.size and array.shape[1] != width:
                raise AuditError(
                    f"{table.name}, record {number} has {counted(array.shape[1], 'variable')}, and record {first} "
                    f"has {width}. {_REMEDY}"
                )
            truth = None if label is None else label_in(row.get(label), table.class_names.get(label))
            series = array if array.size else np.zeros((0, width), np.float32)
            identity = identity_in(row.get(id_column or ""))
            yield SeriesRecord(number, label=truth, id=identity, columns=others.cells_in(row), series=series)

    variables = Variables(width, _names_beside(table, width, first, notes), first)
    return series_dataset(table, table.shown(column), label, variables, records, notes)


def _series_column(table: Table, wanted: Fields) -> str | None:
    if wanted.text is not None:
        candidates = [resolve(table, wanted.text, "text")]
    else:
        candidates = [] if named(table.columns, names.TEXT) else [*named(table.columns, names.SERIES)]
    for column in filter(None, candidates):
        for row in islice(table.rows(), _ROWS_TRIED):
            steps = _parsed(row.get(column))
            if isinstance(steps, list) and any(isinstance(step, list | tuple | int | float) for step in steps):
                return column
    return None


def _parsed(value: Any) -> Any:
    """A CSV file holds the lists as JSON, or as Python or NumPy prints them."""
    if not isinstance(value, str) or not value.lstrip().startswith("["):
        return value
    spellings = {"None": "null", "nan": "NaN", "inf": "Infinity"}
    try:
        return json.loads(re.sub(r"\b(None|nan|inf)\b", lambda word: spellings[word[0]], value))
    except (ValueError, RecursionError):
        return list_in(value)


def _array(steps: Any, where: str) -> np.ndarray:
    if steps is None or steps == "":
        return np.zeros((0, 0), np.float32)
    if not isinstance(steps, list):
        kind = "text" if isinstance(steps, str) else f"a {type(steps).__name__}"
        raise AuditError(f"{where} has {kind} in the place of its list of steps. {_REMEDY}")
    if not any(isinstance(step, list | tuple | dict) for step in steps):
        steps = [[value] for value in steps]  # one variable
    try:
        values = np.array(steps, dtype=np.float64)
        if values.ndim == 2 and all_usable(values):
            return values.astype(np.float32)
    except (ValueError, TypeError, OverflowError):
        pass
    return _step_by_step(steps, where)


def _step_by_step(steps: list[Any], where: str) -> np.ndarray:
    """Slow, and able to name the fault. A step that is null has nothing observed."""
    first, width = next(((at, len(step)) for at, step in enumerate(steps, 1) if isinstance(step, list | tuple)), (1, 0))
    values = np.full((len(steps), width), np.nan, np.float32)
    for at, step in enumerate(steps, 1):
        if step is None:
            continue
        if not isinstance(step, list | tuple):
            raise AuditError(f"{where} is ragged: step {at} is not a list of values. {_REMEDY}")
        if len(step) != width:
            raise AuditError(
                f"{where} is ragged: step {at} has {counted(len(step), 'value')}, and step {first} has {width}. "
                f"{_REMEDY}"
            )
        for variable, value in enumerate(step):
            try:
                values[at - 1, variable] = number_in(value)
            except NotANumber as error:
                raise AuditError(
                    f"{where} has {error}, at step {at}, variable {variable + 1}. {_REMEDY}", quote=error.quote
                ) from None
    return values


def _features_file(data_name: str) -> Path | None:
    source = path_of(split_part(data_name)[0])
    places = [source / FEATURES_FILE, source.parent / FEATURES_FILE] if source.is_dir() or source.is_file() else []
    return next((place for place in places if place.is_file()), None)


def _names_beside(table: Table, width: int, first: int, notes: list[str]) -> tuple[str, ...] | None:
    if (path := _features_file(table.name)) is None:
        return None
    remedy = "Write it as a JSON list with one distinct name for each variable, or remove it."
    try:
        listed = json.loads(decoded(path.read_bytes()))
    except (OSError, ValueError, RecursionError) as error:
        raise AuditError(f"Cannot read {path} ({brief(error)}). {remedy}") from error
    if isinstance(listed, dict) and len(listed) == 1:
        (listed,) = listed.values()
    if not isinstance(listed, list) or not all(isinstance(name, str) for name in listed):
        notes.append(f"{path} is not a list of names, so it was not used.")
        return None
    if len(listed) != width:
        raise AuditError(
            f"{table.name}, record {first} has {counted(width, 'variable')}, and {path} names {len(listed)}. "
            f"Give the series those variables, or correct {FEATURES_FILE}."
        )
    if len(set(listed)) < width:
        raise AuditError(f"{path} has a name twice. {remedy}")
    return tuple(listed)
