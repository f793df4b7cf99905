"""Heatmaps in a table: a line for each span or word, or a line with a list of scores for each record."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from auditor._data import names
from auditor._data.cells import encodable, list_in, text_in, whole_number
from auditor._data.formats.objects import OBJECTS
from auditor._data.formats.table import Table
from auditor._data.heatmaps.heatmaps import ByClass, Claim, Heatmaps, TokenScores
from auditor._data.heatmaps.objects import numbers_in, tokens_in
from auditor._data.heatmaps.placing import placed
from auditor._data.labels import folded, label_text
from auditor._data.numbers import DECIMAL_COMMA, THOUSANDS
from auditor._data.records.columns import first_named, named
from auditor._data.records.dataset import Dataset
from auditor._data.records.heatmap_rules import ScoredSpan
from auditor._util.errors import AuditError, unknown_name
from auditor._util.paths import split_part
from auditor._util.wording import counted

HEADER = ("row", "start", "end", "score", "word", "token")
_SINGLE = ("row", "start", "end", "segment", "method", "class", "prediction", "modelsha256")
_OF_EXPLAIN = ("targetstart", "signed", "format")  # in what `auditor explain` writes
_OUR_FORMAT, _VERSION = "auditor-heatmaps-", "1"
_ROWS = "Rows count the data's records from 1; if yours count from 0, add 1 to each."

Cells = dict[str, Any]  # by role


def read_table(table: Table, method: str | None, dataset: Dataset, known_methods: Collection[str]) -> Heatmaps:
    columns = _columns(table)
    lines = _Lines(table, columns, method, known_methods)
    notes = tuple(f"{table.name}: {note}" if table.name not in note else note for note in table.notes)
    blank = Heatmaps(table.name, table.sha256, {}, notes=notes)
    if "start" in columns:
        dataset.heatmap_rules.check_columns(table.name, columns)
        heatmaps = _of_spans(blank, lines, dataset)
    else:
        has_lists = any(isinstance(list_in(row.get(columns["score"])), list) for row in table.rows())
        heatmaps = placed(blank, list((_of_lists if has_lists else _of_words)(lines, dataset)), dataset)
    if lines.commas == {True}:
        raise AuditError(f"{table.name} has scores such as 1,234, which can be read two ways. Write 1234 or 1.234.")
    return replace(heatmaps, models=frozenset(lines.models), states_signs=lines.signed)


def _columns(table: Table) -> dict[str, str]:
    found = {role: named(table.columns, [role]) for role in (*_SINGLE, *_OF_EXPLAIN)}
    found["score"] = named(table.columns, ["score"]) or named(table.columns, names.HEATMAP_SCORES)
    has_offsets = bool(found["start"] or found["end"])
    # Without offsets, `text` may be the record's whole text.
    words = ("text", "word", "token") if has_offsets else ("word", "token", "words", "tokens", "text")
    found["text"] = list(filter(None, [first_named(table.columns, words)]))
    required = ("row", "start", "end", "score") if has_offsets else ("score",)
    if wrong := [role for role, columns in found.items() if len(columns) > 1 or (not columns and role in required)]:
        raise _needs(table.name, wrong[0])
    return {role: columns[0] for role, columns in found.items() if columns}


def _needs(name: str, column: str) -> AuditError:
    return AuditError(
        f"{name} needs one column named '{column}'. --attributions takes a table with a header, "
        "and the columns row, word and score, or row, start, end and score."
    )


class _Lines:
    """Those of the chosen method, each with the words for where it is."""

    def __init__(self, table: Table, columns: Mapping[str, str], method: str | None, known: Collection[str]) -> None:
        self.name, self.columns, self._table, self._method = table.name, columns, table, method
        self.models: set[str] = set()
        self.signed = False
        self._spellings: dict[str, str] = {}  # of each class, the first
        self._has_class: dict[Any, bool] = {}  # by row
        self.commas: set[bool] = set()  # for each score with a comma, whether that might separate thousands
        _check_method(table, columns.get("method"), method, known)

    def __iter__(self) -> Iterator[tuple[str, Cells]]:
        for number, row in enumerate(self._table.rows(), 1):
            cells = {role: row.get(column) for role, column in self.columns.items()}
            if self._method is None or str(cells["method"]) == self._method:
                if model := (text_in(cells.get("modelsha256")) or "").strip():
                    self.models.add(model.lower())
                self.signed |= str(cells.get("signed")).lower() == "true"
                if (form := str(cells.get("format"))).startswith(_OUR_FORMAT) and form != _OUR_FORMAT + _VERSION:
                    raise AuditError(f"{self.name} was written by a later auditor. Upgrade this one to read it.")
                where = f"{self.name}, entry {number}"
                yield where, (cells | {"class": self._class(cells, where)} if "class" in cells else cells)

    def _class(self, cells: Cells, where: str) -> str | None:
        """Lines that seemed to differ in it would split one heatmap in two."""
        name, row = label_text(cells["class"]), whole_number(cells.get("row"))
        if row is not None and self._has_class.setdefault(row, name is not None) != (name is not None):
            raise AuditError(f"{where}: only some entries of record {row:,} state a class. Fill it in on each.")
        return name and self._spellings.setdefault(folded(name), name)

    def score(self, cell: Any, where: str) -> float:
        if isinstance(cell, str) and DECIMAL_COMMA.fullmatch(cell.strip()):
            self.commas.add(bool(THOUSANDS.fullmatch(cell.strip())))
        if not math.isfinite(score := _number(cell)):
            raise AuditError(f"{where}: score must be a finite number. Fix that entry, or leave out its record.")
        return score


def _check_method(table: Table, column: str | None, method: str | None, known: Collection[str]) -> None:
    methods = sorted({str(row.get(column)) for row in table.rows_with([column])}) if column else []
    if method is not None and not column:
        raise AuditError(f"{table.name} has no column 'method' to choose from. Leave out '#{method}'.")
    ours = [name for name in known if name in methods]
    if method is not None and method not in methods and len(ours) == len(methods):
        raise unknown_name("method", method, methods)
    if method not in methods and (method is not None or len(methods) > 1):
        problem = "holds the scores of several methods" if method is None else f"has no method '{method}'"
        remedy = (
            f"Choose one from its column '{column}', as in "
            f"--attributions {split_part(table.name)[0]}#{ours[-1] if ours else 'METHOD'}"
            if table.format != OBJECTS
            else "Give each method's lines a table of their own, in a dict by name."
        )
        raise AuditError(f"{table.name} {problem}. {remedy}", quote=", ".join(name[:40] for name in methods[:12]))


def _of_spans(blank: Heatmaps, lines: _Lines, dataset: Dataset) -> Heatmaps:
    rules = dataset.heatmap_rules
    by_class: dict[int, ByClass] = defaultdict(lambda: defaultdict(list))
    claims, empty_rows, empty = {}, set(), 0
    for where, cells in lines:
        row = _whole(cells, "row", 1, where, _ROWS)
        if all(label_text(cells[role]) is None for role in ("start", "end", "score")):
            empty_rows.add(row)
            continue
        start = _whole(cells, "start", 0, where, "Offsets count characters from 0.")
        end = _whole(cells, "end", start, where, "A span is text[start:end].")
        segment, score = rules.segment_in(cells.get("segment"), where), lines.score(cells["score"], where)
        shown = cells["text"] if isinstance(cells.get("text"), str) else None
        if start == end:
            empty += 1
            continue
        by_class[row][cells.get("class")].append(ScoredSpan(segment, start, end, score, shown))
        if row not in claims:
            claims[row] = _claim(cells)
    for row, own in by_class.items():
        for spans in own.values():
            spans.sort(key=lambda span: span[:3])
            if len({span[:3] for span in spans}) < len(spans):
                spans[:] = rules.without_repeats(blank.name, row, spans)
    ignored = f"{counted(empty, 'span')} of no characters in {blank.name}, as special tokens have, ignored."
    return replace(
        blank,
        by_class={row: dict(own) for row, own in by_class.items()},
        claims=claims,
        notes=(*blank.notes, ignored) if empty else blank.notes,
        own_offsets=True,
        empty_rows=frozenset(empty_rows - set(by_class)),
    )


def _of_words(lines: _Lines, dataset: Dataset) -> Iterator[TokenScores]:
    for role, column in (("row", "row"), ("text", "word")):
        if role not in lines.columns:
            raise _needs(lines.name, column)
    groups: dict[tuple[int, int | None, str | None], tuple[Claim, list[str], list[float]]] = {}
    for where, cells in lines:
        key = _whole(cells, "row", 1, where, _ROWS), _segment(cells, where, dataset), cells.get("class")
        _, words, scores = groups.get(key) or groups.setdefault(key, (_claim(cells), [], []))
        words.append(encodable(text_in(cells["text"]) or ""))
        scores.append(lines.score(cells["score"], where))
    for (row, segment, name), (claim, words, scores) in groups.items():
        yield TokenScores(words, {name: np.array(scores)}, row, segment, claim)


def _of_lists(lines: _Lines, dataset: Dataset) -> Iterator[TokenScores]:
    for where, cells in lines:
        row = _whole(cells, "row", 1, where, _ROWS) if "row" in cells else None
        words = list_in(cells.get("text"))
        tokens = tokens_in(words, where) if isinstance(words, list) else None
        name, scores = cells.get("class"), numbers_in(list_in(cells["score"]), where)
        yield TokenScores(tokens, {name: scores}, row, _segment(cells, where, dataset), _claim(cells))


def _segment(cells: Cells, where: str, dataset: Dataset) -> int | None:
    return dataset.heatmap_rules.segment_in(cells["segment"], where) if "segment" in cells else None


def _claim(cells: Cells) -> Claim:
    return Claim(label_text(cells.get("prediction")), start=whole_number(cells.get("targetstart")))


def _number(cell: Any) -> float:
    is_comma = isinstance(cell, str) and DECIMAL_COMMA.fullmatch(cell.strip())
    try:
        return float(cell.replace(",", ".") if is_comma else cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _whole(cells: Cells, role: str, least: int, where: str, also: str) -> int:
    number = whole_number(cells[role])
    if number is None or number < least:
        raise AuditError(f"{where}: {role} must be a whole number of at least {least}. {also}")
    return number
