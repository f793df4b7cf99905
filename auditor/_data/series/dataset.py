"""A data set of time series, in either layout."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from auditor._data import names
from auditor._data.cells import encodable
from auditor._data.formats.table import Table
from auditor._data.profile import profiles_of
from auditor._data.records.columns import NO_LABEL, named, resolve, several_labels
from auditor._data.records.dataset import Dataset
from auditor._data.records.record import Fields
from auditor._data.series.cell_fit import CellRules
from auditor._data.series.record import SeriesRecord, Variables


@dataclass(frozen=True)
class SeriesDataset(Dataset):
    records: Callable[[], Iterator[SeriesRecord]]
    variables: Variables

    @property
    def variables_sha256(self) -> str | None:
        return hashlib.sha256(ascii(self.variables.names).encode()).hexdigest() if self.variables.names else None


def series_dataset(
    table: Table,
    place: str,
    label: str | None,
    variables: Variables,
    records: Callable[[], Iterator[SeriesRecord]],
    notes: list[str],
) -> SeriesDataset:
    """`place` says in words which columns hold the series."""
    fields = Fields(encodable(place), None, label and encodable(table.shown(label)))
    variables = replace(variables, names=variables.names and tuple(map(encodable, variables.names)))
    name, notes = encodable(table.name), [encodable(note) for note in (*table.notes, *notes)]
    rules = CellRules(variables)
    return SeriesDataset("series", name, table.sha256, table.format, fields, records, notes, rules, variables)


def series_label(table: Table, wanted: Fields, columns: Sequence[str]) -> str | None:
    """By name alone, since a variable's values can look just like classes."""
    if wanted.label is not None:
        unlabelled = wanted.label == NO_LABEL and NO_LABEL not in table.columns
        return None if unlabelled else resolve(table, wanted.label, "label")
    for spellings in (names.LABELS[0], names.OUTCOMES, names.LABELS[1]):
        if len(candidates := named(columns, spellings)) > 1:
            raise several_labels(table, candidates, profiles_of(table.rows(), table.columns))
        if candidates:
            return candidates[0]
    return None
