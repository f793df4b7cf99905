"""Reads a table's rows as questions with their sources."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from auditor._data import names
from auditor._data.cells import encodable, identity_in, list_in, text_in, whole_number
from auditor._data.formats.table import Row, Table
from auditor._data.limits import MAX_RECORD_CHARACTERS, too_long
from auditor._data.literals import literal_in
from auditor._data.records.columns import cell_at, find_column, first_named, outermost, resolve
from auditor._data.records.dataset import Dataset
from auditor._data.records.other_columns import OtherColumns
from auditor._data.records.record import Fields
from auditor._data.records.span_fit import SpanRules
from auditor._data.sourced.record import SourcedRecord
from auditor._util.errors import AuditError
from auditor._util.wording import counted

KIND = "sources"
MOST_DOCUMENTS = 256
# Each in order of precedence.
_SOURCES = (
    *("documents", "docs", "contexts", "retrievedcontexts", "retrievalcontext", "passages", "ctxs", "sources"),
    *("context", "passage", "paragraph", "document", "story"),
)
_QUESTIONS = ("question", "query", "userinput", "input")
_ANSWERS = ("answer", "response", "output", "actualoutput", "completion")
_BODIES = ("text", "content", "pagecontent", "contents", "body", "passage")
_SHAPE = 'a text, or a list of texts or of {"title": ..., "text": ...}'


def has_sources(table: Table) -> bool:
    return bool(first_named(table.columns, _SOURCES) and first_named(table.columns, _QUESTIONS))


def read_sourced(table: Table, wanted: Fields, answer_field: str | None, others: OtherColumns) -> Dataset:
    sources = resolve(table, wanted.text, "text") or first_named(table.columns, _SOURCES)
    question = resolve(table, wanted.pair, "pair") or first_named(table.columns, _QUESTIONS)
    if not sources or not question or sources == question:
        raise AuditError(
            f"The model generates text, and {table.name} has no {'question' if sources else 'documents or context'} "
            "for it. Name the column of the sources with --text-field, and that of the question with --pair-field."
        )
    answer = answer_field and find_column(table, answer_field, "Give --answer-field one of these, or its number")
    by_name = (first_named(table.columns, each) for each in (["citations"], ["support"], names.IDS))
    columns = _Columns(sources, question, answer, *by_name)
    used = {outermost(table, column) for column in vars(columns).values() if column} | others.outermost
    table.require(used)

    def records() -> Iterator[SourcedRecord]:
        reader = _Reader(table, columns)
        for number, row in enumerate(table.rows_with([each for each in table.columns if each in used]), 1):
            yield replace(reader.record(row, number), columns=others.cells_in(row))
        for oddity, count in reader.oddities.items():
            dataset.note(f"In {counted(count, 'record')}, {oddity}.")

    fields = Fields(*(encodable(table.shown(column)) for column in (sources, question)))
    notes = [encodable(note) for note in table.notes]
    dataset = Dataset(KIND, encodable(table.name), table.sha256, table.format, fields, records, notes, SpanRules())
    if not answer and (unread := first_named(table.columns, _ANSWERS)):
        dataset.note(f"The model wrote its own answers. For those that were served, give --answer-field {unread}.")
    return dataset


@dataclass(frozen=True)
class _Columns:
    sources: str
    question: str
    answer: str | None
    citations: str | None
    support: str | None
    id: str | None


class _Reader:
    def __init__(self, table: Table, columns: _Columns) -> None:
        self._table, self._columns = table, columns
        self.oddities: Counter[str] = Counter()

    def record(self, row: Row, number: int) -> SourcedRecord:
        columns = self._columns
        record = SourcedRecord.of(
            number,
            self._text(cell_at(row, columns.question), columns.question, number),
            self._documents(cell_at(row, columns.sources), number),
            id=columns.id and identity_in(row.get(columns.id)),
            answer=columns.answer and self._text(cell_at(row, columns.answer), columns.answer, number),
            citations=self._citations(row.get(columns.citations), number) if columns.citations else (),
        )
        if record.size > MAX_RECORD_CHARACTERS:
            raise too_long(f"{self._table.name}, record {number}")
        return replace(record, rationale=self._support(row.get(columns.support), record)) if columns.support else record

    def _refusal(self, column: str, number: int, expected: str) -> AuditError:
        return AuditError(
            f"{self._table.name}, record {number}: '{self._table.shown(column)}' is not {expected}. Fix that record."
        )

    def _text(self, cell: Any, column: str, number: int, expected: str = "a text") -> str:
        if (text := text_in(cell)) is None:
            raise self._refusal(column, number, expected)
        if encodable(text) != text:
            self.oddities["broken characters (lone surrogates) were replaced by U+FFFD"] += 1
        return encodable(text)

    def _documents(self, cell: Any, number: int) -> list[tuple[str, str]]:
        column, items = self._columns.sources, literal_in(cell)
        if isinstance(items, str) and re.match(r"""\s*\[\s*\{?\s*["']""", items) and items.rstrip().endswith("]"):
            raise self._refusal(column, number, "a list that can be read from a cell; save the data as JSON Lines")
        if isinstance(items, Mapping) and all(isinstance(each, list) for each in items.values()):
            items = [dict(zip(items, each, strict=False)) for each in zip(*items.values(), strict=False)]  # by column
        if len(items := items if isinstance(items, list) else [items]) > MOST_DOCUMENTS:
            raise self._refusal(column, number, f"within the limit of {MOST_DOCUMENTS} documents")
        documents = []
        for item in items:
            title, body = None, item
            if isinstance(item, Mapping) and (key := first_named(list(item), [*_BODIES, "sentences"])):
                title, body = item.get(first_named(list(item), ["title"])), item[key]
            documents.append((self._text(title, column, number, _SHAPE), self._text(body, column, number, _SHAPE)))
        return documents

    def _citations(self, cell: Any, number: int) -> tuple[tuple[int, ...], ...]:
        def numbers(items: Any) -> tuple[int, ...]:
            if isinstance(items, str):
                items = [part for part in re.split(r"[][\s,;]+", items) if part]
            found = [whole_number(each) for each in (items if isinstance(items, list) else [items])]
            if None in found or any(abs(each or 0) > 2**31 for each in found):
                raise self._refusal(str(self._columns.citations), number, "a list of documents' numbers, from 1")
            return tuple(sorted({each for each in found if each is not None}))

        if (cell := list_in(cell)) is None or cell != cell:
            return ()
        is_nested = isinstance(cell, list) and cell and all(isinstance(each, list) for each in cell)
        groups = tuple(map(numbers, cell)) if is_nested else (numbers(cell),)
        return groups if any(groups) else ()

    def _support(self, cell: Any, record: SourcedRecord) -> tuple[tuple[int, int, int], ...]:
        """Each item is a document's place from 0, and a start and an end in its text."""
        if (items := list_in(cell)) is None or items != items or items == "":
            return ()
        marked = set()
        for item in items if isinstance(items, list) else [None]:
            match list(map(whole_number, item)) if isinstance(item, list | tuple) else None:
                case [int(place), int(start), int(end)] if 0 <= place < len(record.documents) and 0 <= start < end:
                    first, last = record.documents[place].text
                    if first + end <= last:
                        marked.add((0, first + start, first + end))
                        continue
            self.oddities["'support' was ignored: it is not a list of [document from 0, start, end]"] += 1
            return ()
        return tuple(sorted(marked))
