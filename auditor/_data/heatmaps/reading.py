"""Reads `--attributions`: a table of `row start end score`, and `segment` for a pair's second text."""

import math
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from auditor._data.cells import whole_number
from auditor._data.formats import open_table
from auditor._data.formats.table import Row, Table
from auditor._data.numbers import DECIMAL_COMMA, THOUSANDS
from auditor._data.records.columns import named
from auditor._data.records.dataset import Dataset
from auditor._data.records.heatmap_rules import HeatmapRules, ScoredSpan
from auditor._util.errors import AuditError, unknown_name
from auditor._util.paths import split_part
from auditor._util.wording import counted

_REQUIRED = ("row", "start", "end", "score")
_SHOWN_AS = ("text", "word", "token")


@dataclass(frozen=True)
class Heatmaps:
    name: str
    sha256: str
    by_row: Mapping[int, list[ScoredSpan]]
    signed: bool  # some score is negative, so the scores claim a direction
    notes: tuple[str, ...] = ()


def read_heatmaps(source: str | os.PathLike[str], dataset: Dataset, known_methods: Collection[str] = ()) -> Heatmaps:
    """A message may name only `known_methods`. Any other name in the column `method` is the file's own text."""
    rules = dataset.heatmap_rules
    table, method = _open(os.fspath(source))
    columns = _columns(table)
    rules.check_columns(table.name, columns)
    by_row = defaultdict(list)
    empty = 0
    commas: set[bool] = set()  # for each score with a comma, whether that might separate thousands
    for number, entry in _entries(table, columns.get("method"), method, known_methods):
        cells = {role: entry.get(column) for role, column in columns.items()}
        if isinstance(score := cells["score"], str) and DECIMAL_COMMA.fullmatch(score.strip()):
            commas.add(bool(THOUSANDS.fullmatch(score.strip())))
            cells["score"] = score.replace(",", ".")
        row, span = _parse(cells, f"{table.name}, entry {number}", rules)
        if span.start == span.end:
            empty += 1
        else:
            by_row[row].append(span)
    if commas == {True}:
        raise AuditError(f"{table.name} has scores such as 1,234, which can be read two ways. Write 1234 or 1.234.")
    if not by_row:
        raise AuditError(f"{table.name} has no scores. Give a table with the columns row, start, end and score.")
    for row, spans in by_row.items():
        spans.sort(key=lambda span: span[:3])
        if len({span[:3] for span in spans}) < len(spans):
            spans[:] = rules.without_repeats(table.name, row, spans)
    signed = any(span.score < 0 for spans in by_row.values() for span in spans)
    notes = [f"{table.name}: {note}" if table.name not in note else note for note in table.notes]
    if empty:
        notes.append(f"{counted(empty, 'span')} of no characters in {table.name}, as special tokens have, ignored.")
    if signed:
        notes.append(
            f"{table.name} has negative scores, so a positive one is read as evidence for the predicted class. "
            "Scores made for one fixed class, as LIME makes them by default, would fail for that reason alone."
        )
    return Heatmaps(table.name, table.sha256, dict(by_row), signed, tuple(notes))


def _open(name: str) -> tuple[Table, str | None]:
    path, part = split_part(name)
    if part is None or path.lower().endswith((".xlsx", ".xlsm")):
        return open_table(name, _REQUIRED), None
    return replace(open_table(path, _REQUIRED), name=name), part


def _columns(table: Table) -> dict[str, str]:
    found = {role: named(table.columns, [role]) for role in (*_REQUIRED, "segment", "method")}
    found["text"] = [column for name in _SHOWN_AS for column in named(table.columns, [name])][:1]
    if wrong := [role for role, columns in found.items() if len(columns) > 1 or (not columns and role in _REQUIRED)]:
        raise AuditError(
            f"{table.name} needs one column named '{wrong[0]}'. --attributions takes a table with a header, "
            "and the columns row, start, end and score."
        )
    return {role: columns[0] for role, columns in found.items() if columns}


def _entries(table: Table, column: str | None, method: str | None, known: Collection[str]) -> Iterator[tuple[int, Row]]:
    methods = sorted({str(row.get(column)) for row in table.rows()}) if column else []
    if method is not None and not column:
        raise AuditError(f"{table.name} has no column 'method' to choose from. Leave out '#{method}'.")
    ours = [name for name in known if name in methods]
    if method is not None and method not in methods and len(ours) == len(methods):
        raise unknown_name("method", method, methods)
    if method not in methods and (method is not None or len(methods) > 1):
        problem = "holds the scores of several methods" if method is None else f"has no method '{method}'"
        raise AuditError(
            f"{table.name} {problem}. Choose one from its column '{column}', as in "
            f"--attributions {split_part(table.name)[0]}#{ours[-1] if ours else 'METHOD'}",
            quote=", ".join(name[:40] for name in methods[:12]),
        )
    for number, row in enumerate(table.rows(), 1):
        if method is None or str(row.get(column or "")) == method:
            yield number, row


def _parse(cells: Mapping[str, Any], where: str, rules: HeatmapRules) -> tuple[int, ScoredSpan]:
    def whole(role: str, least: int, also: str) -> int:
        number = whole_number(cells[role])
        if number is None or number < least:
            raise AuditError(f"{where}: {role} must be a whole number of at least {least}. {also}")
        return number

    row = whole("row", 1, "Rows count the data's records from 1; if yours count from 0, add 1 to each.")
    start = whole("start", 0, "Offsets count characters from 0.")
    end = whole("end", start, "A span is text[start:end].")
    segment = rules.segment_in(cells.get("segment"), where)
    try:
        score = float(cells["score"])
    except (TypeError, ValueError, OverflowError):
        score = math.nan
    if not math.isfinite(score):
        raise AuditError(f"{where}: score must be a finite number. Fix that entry, or leave out its record.")
    shown = cells.get("text")
    return row, ScoredSpan(segment, start, end, score, shown if isinstance(shown, str) else None)
