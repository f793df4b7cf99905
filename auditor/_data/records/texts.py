"""Reads a table's rows as texts, or as pairs of them."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

from auditor._data import names
from auditor._data.cells import SURROGATE, encodable, identity_in, label_in, list_in, spans_in, text_in
from auditor._data.formats.table import Row, Table
from auditor._data.limits import MAX_RECORD_CHARACTERS, too_long
from auditor._data.records.columns import cell_at, choose_fields, first_named, named, named_pairs, outermost
from auditor._data.records.dataset import Dataset
from auditor._data.records.groups import Grouping, GroupReader, find_grouping
from auditor._data.records.other_columns import OtherColumns
from auditor._data.records.record import Fields, Record
from auditor._data.records.span_fit import SpanRules
from auditor._data.records.unread_texts import unread_texts
from auditor._util.errors import AuditError
from auditor._util.wording import counted


def read_texts(table: Table, wanted: Fields, others: OtherColumns) -> Dataset:
    notes = list(table.notes)
    fields = choose_fields(table, wanted, notes, others.reserved)
    unread = unread_texts(table, fields, notes, others.reserved) if wanted.text is None and fields.pair is None else ()
    rationales = _rationale_columns(table, fields, notes)
    table.require(column for _, column in rationales)

    @cache
    def grouping() -> Grouping | None:
        remarks: list[str] = []
        found = find_grouping(table, fields, remarks)
        for remark in remarks:
            dataset.note(remark)
        return found

    def records() -> Iterator[Record]:
        reader = _RecordReader(table, fields, rationales, others, grouping())
        yield from reader.records()
        for oddity, count in reader.oddities.items():
            dataset.note(f"In {counted(count, 'record')} (first: record {reader.first[oddity]:,}), {oddity}.")

    chosen = (fields.text, fields.pair, fields.label)
    shown = Fields(*(column and encodable(table.shown(column)) for column in chosen))
    name, notes = encodable(table.name), [encodable(note) for note in notes]
    dataset = Dataset(
        "text",
        name,
        table.sha256,
        table.format,
        shown,
        records,
        notes,
        SpanRules(),
        other_texts=tuple(map(encodable, unread)),
    )
    return dataset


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

    def __init__(
        self,
        table: Table,
        fields: Fields,
        rationales: list[tuple[int, str]],
        others: OtherColumns,
        grouping: Grouping | None,
    ) -> None:
        self._table, self._fields, self._rationales, self._others = table, fields, rationales, others
        self._id = first_named(table.columns, names.IDS)
        self._group = grouping.column if grouping else None
        self._groups = GroupReader(grouping) if grouping else None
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
            group = None if self._groups is None else self._groups.group_in(row)
            yield Record(
                number, text, pair, label, identity, rationale, group=group, columns=self._others.cells_in(row)
            )

    def _rows(self) -> Iterator[Row]:
        table, fields = self._table, self._fields
        used = {fields.text, fields.pair, fields.label, self._id, self._group}
        used |= {column for _, column in self._rationales}
        paths = [path for path in used if path is not None and path not in table.columns]
        used |= {outermost(table, path) for path in paths} | self._others.outermost
        rows = table.rows_with([column for column in table.columns if column in used])
        if not paths:
            return rows
        return ({**row, **{path: cell_at(row, path) for path in paths}} for row in rows)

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
