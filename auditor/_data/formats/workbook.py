"""Excel workbooks. They are slow to parse, so the chosen sheet is copied once to a temporary file."""

import json
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice
from typing import IO, Any

from auditor._data.formats.format import DataFile, Format
from auditor._data.formats.grid import Layout, find_layout
from auditor._data.formats.scratch import Scratch
from auditor._data.formats.sheet_cells import (
    ERRORS,
    Unsaved,
    awaits_calculation,
    has_formulas,
    rows_in,
    unsaved_formulas,
)
from auditor._data.formats.source import Source, unreadable
from auditor._data.formats.table import Row, Table, numbered
from auditor._data.limits import MAX_WORKBOOK_ROW_BYTES, MAX_WORKBOOK_TEXT_BYTES, too_long
from auditor._util.errors import AuditError, unknown_name
from auditor._util.paths import path_of
from auditor._util.wording import counted

_HEAD_ROWS = 1000
_ROW_TAG = re.compile(rb"<(?:\w+:)?row[\s>/]")


def _read(data: DataFile) -> Table | None:
    if not data.start.startswith(b"PK\x03\x04"):
        return None
    source = data.source.unpacked()
    try:
        with source.stored() as file, zipfile.ZipFile(file) as archive:
            _check_archive(archive, source)
            any_formulas, zeros_stand_in = has_formulas(archive), awaits_calculation(archive)
        with _opened(source, saved_values=True) as book:
            title, layout, notes = _find_sheet(book, source.name, data.sheet, data.given)
            unsaved = {}
            if any_formulas:
                with _opened(source, saved_values=False) as formulas:
                    unsaved = unsaved_formulas(book[title], formulas[title], layout.start, zeros_stand_in)
            table = _read_sheet(book[title], layout, notes)
            return _with_faults(table, unsaved, source.name) if unsaved else table
    except AuditError:
        raise
    except Exception as error:  # openpyxl lets through whatever a damaged part raises
        raise unreadable(source.name, error) from error


@contextmanager
def _opened(source: Source, saved_values: bool) -> Iterator[Any]:
    import openpyxl

    with source.stored() as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=saved_values, keep_links=False)) as book:
            yield book


def _check_archive(archive: zipfile.ZipFile, source: Source) -> None:
    parts = archive.infolist()
    if any(part.filename.endswith("data.pkl") for part in parts):
        raise AuditError(f"{source.name} is a PyTorch file, not data. The model comes first, then the data.")
    if not any(part.filename == "xl/workbook.xml" for part in parts):
        raise AuditError(f"{source.name} is a zip archive, and no .xlsx workbook. Unpack it, or save it as CSV.")
    loaded = sum(part.file_size for part in parts if not part.filename.startswith(("xl/worksheets/", "xl/media/")))
    if loaded > MAX_WORKBOOK_TEXT_BYTES:
        raise AuditError(
            f"{source.name} is over the limit of {MAX_WORKBOOK_TEXT_BYTES // 10**6} MB of text for a workbook. "
            "Save it as CSV, which has no such limit."
        )
    for part in parts:
        if part.filename.startswith("xl/worksheets/") and part.file_size > MAX_WORKBOOK_ROW_BYTES:
            with archive.open(part) as sheet:
                _check_rows(sheet, source.name)


def _check_rows(sheet: IO[bytes], name: str) -> None:
    """openpyxl holds a row whole before it can be measured."""
    rows = unbroken = 0
    while chunk := sheet.read(1 << 20):
        begun = len(_ROW_TAG.findall(chunk))
        rows, unbroken = rows + begun, 0 if begun else unbroken + len(chunk)
        if unbroken > MAX_WORKBOOK_ROW_BYTES:
            raise too_long(f"{name}, row {rows} of a sheet")


def _find_sheet(book: Any, name: str, sheet_name: str | None, given: Collection[str]) -> tuple[str, Layout, list[str]]:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if sheet_name is not None and sheet_name not in sheets:
        raise unknown_name("sheet", sheet_name, sheets)
    titles = [sheet_name] if sheet_name else [title for title in sheets if sheets[title].sheet_state == "visible"]
    outlines = {title: outline for title in titles if (outline := _outline(sheets[title], given))[1]}
    if not outlines:
        title = (titles or list(sheets))[0]
        sheets[title].reset_dimensions()
        return title, Layout([], 0, 0, None), []
    title = _choose_sheet(outlines, name)
    notes = (
        [f"Only the sheet '{title}' was read. {_how_to_name(name, 'another', 'SHEET')}"] if len(outlines) > 1 else []
    )
    return title, outlines[title][0], notes


def _read_sheet(sheet: Any, layout: Layout, notes: list[str]) -> Table:
    width, repeats = len(layout.columns), 0
    errors: Counter[int] = Counter()

    def records() -> Iterator[bytes]:
        nonlocal width, repeats
        for cells in islice(rows_in(sheet), layout.start, None):
            if cells and layout.is_header(cells):
                repeats += 1
            elif cells:
                width = max(width, len(cells))
                for index in [index for index, cell in enumerate(cells) if cell in ERRORS]:
                    errors[index] += 1
                    cells[index] = None
                yield json.dumps(cells, default=str).encode() + b"\n"

    scratch = Scratch(records())
    columns = [*layout.columns, *map(numbered, range(len(layout.columns), width))]

    def rows() -> Iterator[Row]:
        with scratch.reader() as lines:
            for line in lines:
                cells = json.loads(line)
                yield dict(zip(columns, cells + [None] * (width - len(cells)), strict=True))

    words = f"xlsx, sheet '{sheet.title}', {layout.in_words}"
    table = Table(words, columns, rows, layout.notes(repeats) + notes, private=layout.private)
    if errors:
        where = ", ".join(f"{count:,} in '{table.shown(columns[index])}'" for index, count in errors.most_common(5))
        table.notes.append(f"{counted(errors.total(), 'error cell')}, such as #N/A, counted as empty: {where}.")
    return table


def _with_faults(table: Table, unsaved: dict[int, Unsaved], name: str) -> Table:
    def fault(formulas: Unsaved) -> str:
        return (
            f"{name}, cell {formulas.first} is a formula with no saved value ({formulas.count:,} in its column). "
            "Open the workbook in a spreadsheet and save it. If the cell is a text that starts with =, "
            "write the data as CSV, or store that cell as a string."
        )

    first = unsaved[min(unsaved)]
    if next(table.rows(), None) is None:
        raise AuditError(fault(first))
    total = sum(formulas.count for formulas in unsaved.values())
    note = f"Columns that hold {counted(total, 'formula')} with no saved value, as {first.first} is, were not used."
    faults = {
        table.columns[index]: fault(formulas) for index, formulas in unsaved.items() if index < len(table.columns)
    }
    return replace(table, notes=[*table.notes, note], faults=faults)


def _outline(sheet: Any, given: Collection[str]) -> tuple[Layout, int]:
    """The layout, and how many cells the first rows fill."""
    head = list(islice(rows_in(sheet), _HEAD_ROWS))
    layout = find_layout(head, given, max(map(len, head), default=0))
    return layout, sum(map(len, head))


def _choose_sheet(outlines: dict[str, tuple[Layout, int]], name: str) -> str:
    largest = max(size for _, size in outlines.values())
    # A few lines of notes are no rival to a table, and nor is a table whose header says nothing.
    tables = {title: layout for title, (layout, size) in outlines.items() if size >= largest / 4 or layout.known > 1}
    best = max(min(layout.known, 2) for layout in tables.values())
    titles = [title for title, layout in tables.items() if min(layout.known, 2) == best]
    if len(titles) > 1:
        raise AuditError(
            f"{name} has several sheets that could be the data ({', '.join(titles)}). "
            + _how_to_name(name, "one", titles[0])
        )
    return titles[0]


def _how_to_name(name: str, which: str, title: str) -> str:
    if path_of(name).is_file():
        return f"Name {which} after the file, as in '{name}#{title}'."
    return f"Save the workbook as a file, and name {which} after that, as in 'book.xlsx#{title}'."


FORMAT = Format(_read, ".xlsx", has_sheets=True)
