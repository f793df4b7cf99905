"""A source of records that can be read more than once, and what was decided in reading it."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from auditor._data import names
from auditor._data.cells import SURROGATE, encodable, identity_in, label_in, list_in, spans_in, text_in
from auditor._data.columns import choose_fields, first_named, named, named_pairs, nested
from auditor._data.formats import Data, open_table
from auditor._data.limits import MAX_RECORD_CHARACTERS, too_long
from auditor._data.long_form import read_long_form
from auditor._data.records import Fields, Record, SeriesSource, Variables
from auditor._data.series import read_nested
from auditor._data.table import Row, Table
from auditor._util.errors import AuditError
from auditor._util.wording import counted

__all__ = ["Data", "Dataset", "Table", "open_dataset", "open_table"]


@dataclass(frozen=True)
class Dataset:
    name: str
    sha256: str
    format: str  # in words, for the report
    fields: Fields  # the columns chosen
    records: Callable[[], Iterator[Record]]
    notes: list[str] = field(default_factory=list)  # for the report; whole after one pass over the records
    variables: Variables | None = None  # if the records are time series

    @property
    def variables_sha256(self) -> str | None:
        """Their names may come from a second file."""
        names = self.variables and self.variables.names
        return hashlib.sha256(ascii(names).encode()).hexdigest() if names else None

    def note(self, text: str) -> None:
        _note_once(self.notes, text)


def open_dataset(data: Data, wanted: Fields) -> Dataset:
    table = open_table(data, [name for name in (wanted.text, wanted.pair, wanted.label) if name is not None])
    if not table.columns or next(table.rows(), None) is None:
        raise AuditError(f"There are no records in {table.name}. Check that it is the right data, and was saved whole.")
    notes = list(table.notes)
    if series := read_nested(table, wanted, notes) or read_long_form(table, wanted, notes):
        return _of_series(table, series, notes)
    fields = choose_fields(table, wanted, notes)
    rationales = _rationale_columns(table, fields, notes)
    notes = [encodable(note) for note in notes]

    def records() -> Iterator[Record]:
        reader = _RecordReader(table, fields, rationales)
        yield from reader.records()
        for oddity, count in reader.oddities.items():
            _note_once(notes, f"In {counted(count, 'record')} (first: record {reader.first[oddity]:,}), {oddity}.")

    chosen = (fields.text, fields.pair, fields.label)
    shown = Fields(*(column and encodable(table.shown(column)) for column in chosen))
    return Dataset(encodable(table.name), table.sha256, table.format, shown, records, notes)


def _of_series(table: Table, series: SeriesSource, notes: list[str]) -> Dataset:
    fields = Fields(encodable(series.columns), None, series.label and encodable(table.shown(series.label)))
    variables = series.variables
    variables = replace(variables, names=variables.names and tuple(map(encodable, variables.names)))
    name, notes = encodable(table.name), [encodable(note) for note in notes]
    return Dataset(name, table.sha256, table.format, fields, series.records, notes, variables)


def _note_once(notes: list[str], text: str) -> None:
    if encodable(text) not in notes:
        notes.append(encodable(text))


def _rationale_columns(table: Table, fields: Fields, notes: list[str]) -> list[tuple[int, str]]:
    """Each with the segment that its offsets are in."""
    texts = [column for column in (fields.text, fields.pair) if column is not None]
    found = [
        (segment, column)
        for segment, text in enumerate(texts)
        for column in named(table.columns, [names.plain_name(text) + "rationale"])
    ]
    # A bare `rationale` marks the text that is read by default, whichever the user chose.
    pairs = named_pairs(table.columns)
    usual = [pairs[0][0]] if pairs else named(table.columns, names.TEXT) or texts
    for column in named(table.columns, ["rationale"]):
        if usual[0] in texts:
            found.append((texts.index(usual[0]), column))
        elif column not in texts:
            notes.append(f"'{column}' was not used: it is taken to mark '{usual[0]}', which was not read.")
    return [(segment, column) for segment, column in found if column not in (*texts, fields.label)]


class _RecordReader:
    """One pass over a table, counting what the user should hear about."""

    def __init__(self, table: Table, fields: Fields, rationales: list[tuple[int, str]]) -> None:
        self._table, self._fields, self._rationales = table, fields, rationales
        self._id = first_named(table.columns, names.IDS)
        self._group = first_named(table.columns, names.GROUPS) if fields.pair is not None else None
        self._token_columns = named(table.columns, names.TOKENS)
        self.oddities: Counter[str] = Counter()
        self.first: dict[str, int] = {}

    def records(self) -> Iterator[Record]:
        fields = self._fields
        assert fields.text is not None
        class_names = self._table.class_names.get(fields.label or "")
        for number, row in enumerate(self._rows(), 1):
            text = self._text(row, fields.text, number)
            pair = None if fields.pair is None else self._text(row, fields.pair, number)
            label = None if fields.label is None else label_in(row.get(fields.label), class_names)
            identity = None if self._id is None else identity_in(row.get(self._id))
            rationale = self._rationale(row, (text, pair or ""), number) if self._rationales else ()
            group = None if self._group is None else identity_in(row.get(self._group))
            yield Record(number, text, pair, label, identity, rationale, group=group)

    def _rows(self) -> Iterator[Row]:
        table, fields = self._table, self._fields
        used = {fields.text, fields.pair, fields.label, self._id, self._group}
        used |= {column for _, column in self._rationales}
        paths = {path: path.split(".", 1) for path in used if path is not None and path not in table.columns}
        used |= {outer for outer, _ in paths.values()}
        rows = table.rows_of([c for c in table.columns if c in used]) if table.rows_of else table.rows()
        if not paths:
            return rows
        return (
            {**row, **{path: nested(row.get(outer), inner) for path, (outer, inner) in paths.items()}} for row in rows
        )

    def _count(self, oddity: str, number: int) -> None:
        self.oddities[oddity] += 1
        self.first.setdefault(oddity, number)

    def _text(self, row: Row, column: str, number: int) -> str:
        value = row.get(column)
        if value is None and column not in row:
            self._count(f"the field '{self._table.shown(column)}' is missing", number)
        text = text_in(list_in(value) if column in self._token_columns else value)
        if text is None:
            raise AuditError(
                f"{self._table.name}, record {number} has a {type(value).__name__} in '{self._table.shown(column)}', "
                "not a text or a list of words. Fix that record, or name another column with --text-field "
                "(outer.inner for a nested one)."
            )
        if len(text) > MAX_RECORD_CHARACTERS:
            raise too_long(f"{self._table.name}, record {number}")
        if not text.isascii() and SURROGATE.search(text):
            self._count("broken characters (lone surrogates) were replaced by U+FFFD", number)
            return encodable(text)
        return text

    def _rationale(self, row: Row, texts: tuple[str, str], number: int) -> tuple[tuple[int, int, int], ...]:
        marked: set[tuple[int, int, int]] = set()
        for segment, column in self._rationales:
            spans = spans_in(row.get(column), len(texts[segment]))
            if spans is None:  # the rest of it would be a wrong answer key
                shown = self._table.shown(column)
                self._count(f"'{shown}' was ignored: it is not a list of [start, end] offsets into the text", number)
                return ()
            marked.update((segment, start, end) for start, end in spans)
        return tuple(sorted(marked))
