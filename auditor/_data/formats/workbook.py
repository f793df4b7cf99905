"""Excel workbooks. They are slow to parse, so the chosen sheet is copied once to a temporary file."""

import json
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import closing
from itertools import islice
from typing import IO, Any

from auditor._data.formats.format import DataFile, Format
from auditor._data.formats.grid import Layout, find_layout, is_blank
from auditor._data.formats.scratch import Scratch
from auditor._data.formats.source import Source, unreadable
from auditor._data.formats.table import Row, Table, numbered
from auditor._data.limits import MAX_WORKBOOK_ROW_BYTES, MAX_WORKBOOK_TEXT_BYTES, too_long
from auditor._util.errors import AuditError, unknown_name

_HEAD_ROWS = 1000
_ROW_TAG = re.compile(rb"<(?:\w+:)?row[\s>/]")


def _read(data: DataFile) -> Table | None:
    if not data.start.startswith(b"PK\x03\x04"):
        return None
    import openpyxl

    source = data.source.unpacked()
    try:
        with source.stored() as file, zipfile.ZipFile(file) as archive:
            _check_archive(archive, source)
        with source.stored() as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book:
                return _read_sheet(book, source.name, data.sheet, data.given)
    except AuditError:
        raise
    except Exception as error:  # openpyxl lets through whatever a damaged part raises
        raise unreadable(source.name, error) from error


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


def _read_sheet(book: Any, name: str, sheet_name: str | None, given: Collection[str]) -> Table:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if sheet_name is not None and sheet_name not in sheets:
        raise unknown_name("sheet", sheet_name, sheets)
    titles = [sheet_name] if sheet_name else [title for title in sheets if sheets[title].sheet_state == "visible"]
    outlines = {title: outline for title in titles if (outline := _outline(sheets[title], given))[1]}
    if not outlines:
        return Table("xlsx", [], lambda: iter(()))
    title = _choose_sheet(outlines, name)
    layout = outlines[title][0]
    width, repeats = len(layout.columns), 0

    def records() -> Iterator[bytes]:
        nonlocal width, repeats
        for cells in islice(_rows(sheets[title]), layout.start, None):
            if cells and layout.is_header(cells):
                repeats += 1
            elif cells:
                width = max(width, len(cells))
                yield json.dumps(cells, default=str).encode() + b"\n"

    scratch = Scratch(records())
    columns = [*layout.columns, *map(numbered, range(len(layout.columns), width))]

    def rows() -> Iterator[Row]:
        with scratch.reader() as lines:
            for line in lines:
                cells = json.loads(line)
                yield dict(zip(columns, cells + [None] * (width - len(cells)), strict=True))

    notes = layout.notes(repeats)
    if len(outlines) > 1:
        notes.append(f"Only the sheet '{title}' was read. Name another as '{name}#SHEET'.")
    return Table(f"xlsx, sheet '{title}', {layout.in_words}", columns, rows, notes, private=layout.private)


def _rows(sheet: Any) -> Iterator[list[Any]]:
    """Without the blank cells at the end of each."""
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some writers state a size that is too small
    for row in sheet.iter_rows(values_only=True):
        cells = [unescape(cell) if isinstance(cell, str) and "_x00" in cell else cell for cell in row]
        while cells and is_blank(cells[-1:]):
            cells.pop()
        yield cells


def _outline(sheet: Any, given: Collection[str]) -> tuple[Layout, int]:
    """The layout, and how many cells the first rows fill."""
    head = list(islice(_rows(sheet), _HEAD_ROWS))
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
            f"Name one after the file, as in '{name}#{titles[0]}'."
        )
    return titles[0]


FORMAT = Format(_read, ".xlsx", has_sheets=True)
