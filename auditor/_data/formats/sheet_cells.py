"""The cells of a sheet that hold no value: errors, and formulas that no spreadsheet has worked out."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from auditor._data.formats.grid import is_blank

ERRORS = frozenset(["#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#SPILL!", "#CALC!", "#ERROR!"])
_FORMULA_TAG = re.compile(rb"<(?:\w+:)?f[\s>/]")
_RECALCULATE = re.compile(rb"""fullCalcOnLoad=["'](?:1|true)""")


@dataclass(frozen=True)
class Unsaved:
    """The formulas of one column."""

    first: str  # such as B2
    count: int


def has_formulas(archive: zipfile.ZipFile) -> bool:
    """Far faster than parsing the sheets a second time."""
    for part in archive.namelist():
        if part.startswith("xl/worksheets/"):
            with archive.open(part) as sheet:
                chunk = b""
                while more := sheet.read(1 << 20):
                    if _FORMULA_TAG.search(chunk := chunk[-32:] + more):
                        return True
    return False


def awaits_calculation(archive: zipfile.ZipFile) -> bool:
    """openpyxl says so of every workbook that does not deny it."""
    return bool(_RECALCULATE.search(archive.read("xl/workbook.xml")))


def unsaved_formulas(values: Any, formulas: Any, start: int, zeros_stand_in: bool) -> dict[int, Unsaved]:
    """By column, below row `start`, from one sheet opened both ways. Some writers save 0 for every formula."""
    empty: dict[int, Unsaved] = {}
    zeros: dict[int, Unsaved] = {}
    worked_out = set()
    formulas.reset_dimensions()
    for saved_row, row in zip(values.iter_rows(min_row=start + 1), formulas.iter_rows(min_row=start + 1), strict=True):
        for index, (saved, cell) in enumerate(zip(saved_row, row, strict=True)):
            if cell.data_type != "f":
                continue
            if saved.value is None and saved.data_type != "str":  # that type marks a result of ""
                found = empty
            elif zeros_stand_in and saved.value == 0 and saved.data_type == "n":
                found = zeros
            else:
                worked_out.add(index)
                continue
            earlier = found.get(index, Unsaved(cell.coordinate, 0))
            found[index] = Unsaved(earlier.first, earlier.count + 1)
    return {index: unsaved for index, unsaved in zeros.items() if index not in worked_out} | empty


def rows_in(sheet: Any) -> Iterator[list[Any]]:
    """Without the blank cells at the end of each."""
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some writers state a size that is too small
    for row in sheet.iter_rows(values_only=True):
        cells = [unescape(cell) if isinstance(cell, str) and "_x00" in cell else cell for cell in row]
        while cells and is_blank(cells[-1:]):
            cells.pop()
        yield cells
