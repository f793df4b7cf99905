"""A source of records that can be read more than once, and what was decided in reading it."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from auditor._data.jsonl import read_jsonl
from auditor._data.records import Fields, Record
from auditor._errors import AuditError

Data = str | os.PathLike[str] | Iterable[Mapping[str, Any]]
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Dataset:
    name: str
    sha256: str
    format: str  # in words, for the report
    fields: Fields  # the columns chosen
    records: Callable[[], Iterator[Record]]
    notes: list[str] = field(default_factory=list)  # for the report; whole after one pass over the records


@dataclass(frozen=True)
class Table:
    """A file's rows by column name, before any column has a role."""

    name: str
    sha256: str
    format: str
    rows: Callable[[], Iterator[Mapping[str, Any]]]


def open_table(data: Data) -> Table:
    if not isinstance(data, str | os.PathLike):
        listed = list(data)
        return Table("records", hashlib.sha256(ascii(listed).encode()).hexdigest(), "Python objects", listed.__iter__)
    path = Path(data)
    if not path.is_file():
        raise AuditError(f"There is no data file {path}. Check the path.")
    with path.open("rb") as file:
        return Table(str(path), hashlib.file_digest(file, "sha256").hexdigest(), "JSON Lines", lambda: read_jsonl(path))


def _choose(first: Mapping[str, Any], wanted: Fields) -> Fields:
    pairs = (("context", "question"), ("question", "answer"), ("premise", "hypothesis"), ("sentence1", "sentence2"))
    text, pair = wanted.text, wanted.pair
    if text is None:
        text, pair = next((both for both in pairs if set(both) <= set(first)), ("text", pair))
    labels = [name for name in ("label", "gold_label", "answer") if name in first and name not in (text, pair)]
    return Fields(text, wanted.pair or pair, wanted.label or next(iter(labels), None))


def open_dataset(data: Data, wanted: Fields) -> Dataset:
    table = open_table(data)
    name, rows = table.name, table.rows
    first = next(rows(), None)
    if first is None:
        raise AuditError(f"{name} has no records. Give a file with one JSON object per line.")
    fields = _choose(first, wanted)
    if fields.text not in first:
        raise AuditError(f"{name} has no field '{fields.text}'. Name the text with --text-field.")

    def text(row: Mapping[str, Any], column: str | None) -> str:
        return _SURROGATE.sub("\ufffd", str(row.get(column or "") or ""))

    def records() -> Iterator[Record]:
        for number, row in enumerate(rows(), 1):
            pair = text(row, fields.pair) if fields.pair else None
            label = row.get(fields.label or "")
            sources = ((0, "rationale"), (0, f"{fields.text}_rationale"), (1, f"{fields.pair}_rationale"))
            marked = tuple((segment, start, end) for segment, key in sources for start, end in row.get(key) or ())
            yield Record(number, text(row, fields.text), pair, label, text(row, "id") or None, marked)

    return Dataset(name, table.sha256, table.format, fields, records)
