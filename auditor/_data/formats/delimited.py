"""CSV, TSV and their kin. A way of reading is accepted only if every row of the file fits it."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from auditor._data.formats.format import DataFile, Format
from auditor._data.formats.grid import Layout, find_layout, is_blank
from auditor._data.formats.quotes import count_quotes
from auditor._data.formats.resaved import restored
from auditor._data.formats.table import Row, Table
from auditor._data.formats.text_file import TextFile
from auditor._data.limits import MAX_RECORD_CHARACTERS, check_width, too_long
from auditor._data.names import EVERY_NAME, HEATMAP, plain_name
from auditor._data.profile import is_number, word_count
from auditor._util.errors import AuditError
from auditor._util.wording import counted

# Rarest in prose first, which settles ties.
_SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_QUOTINGS: dict[str, dict[str, Any]] = {
    "quoted": {"strict": True},
    "quotes as text": {"quoting": csv.QUOTE_NONE},
    "quoted with backslashes": {"strict": True, "escapechar": "\\", "doublequote": False},
}
_CODE = re.compile(r"[\w:/-]{1,60}", re.ASCII)  # such as a label or an id
_ROW_NAME = re.compile(r"[\w.:/-]*\d[\w.:/-]*")
_QUOTED_NAMES = re.compile(r'"[^"]+"(?: "[^"]+")+')  # the header that R writes by default


class _Misfit(AuditError):
    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quoting: str = "quoted"
    padded: bool = False  # a space follows each separator

    def reader(self, lines: Iterable[str]) -> Any:
        if csv.field_size_limit() <= MAX_RECORD_CHARACTERS:
            csv.field_size_limit(MAX_RECORD_CHARACTERS + 1)
        if self.separator == "":  # one column, whose texts may hold any separator
            if self.quoting == "quotes as text":
                return ([line.rstrip("\r\n")] if line.strip() else [] for line in lines)
            return csv.reader(lines, **_QUOTINGS[self.quoting])
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=self.padded, **_QUOTINGS[self.quoting])


@dataclass(frozen=True)
class _Reading:
    dialect: _Dialect
    layout: Layout
    body: list[list[str]]  # the first records
    fit: float  # the share of them that are as wide as the table
    # Over the whole file, once it is known to fit:
    records: int = 0
    repeats: int = 0  # of the header


def _read(data: DataFile) -> Table | None:
    """None if the file is lines of text rather than a table."""
    file, given = data.text, data.given
    original = _before_resaving(file, given)
    file = original or file
    dialect = _find_separator(file, given)
    if dialect is None:
        return None
    reading, notes = _find_quoting(file, dialect, given)
    if original:
        notes.append(f"{file.name} was saved again with semicolons, each line as one cell. It was split at its commas.")
    layout = reading.layout
    check_width(len(layout.columns), file.name)

    def rows() -> Iterator[Row]:
        for cells in _body(file, reading):
            if not layout.is_header(cells):
                yield dict(zip(layout.columns, cells, strict=False))

    kind = f"{_SEPARATORS[dialect.separator]}-separated" if dialect.separator else "one column"
    words = f"{kind}, {file.encoding_in_words}, {reading.dialect.quoting}, {layout.in_words}"
    return Table(
        words,
        layout.columns,
        rows,
        layout.notes(reading.repeats) + notes,
        private=layout.private,
        may_group_thousands=dialect.separator == ";",
    )


def _before_resaving(file: TextFile, given: Collection[str]) -> TextFile | None:
    if (original := restored(file)) is None or (dialect := _find_separator(original, given)) is None:
        return None
    reading = _try(original, dialect, given)
    columns = reading.layout.columns
    if dialect.separator != "," or any(";" in column for column in columns):
        return None
    is_table = reading.layout.known or (reading.fit >= 0.9 and _has_column_of_codes(reading, named=False))
    return original if is_table else None


def _try(file: TextFile, dialect: _Dialect, given: Collection[str]) -> _Reading:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(dialect.reader(file.head))
    widths = Counter(len(row) for row in rows if not is_blank(row))
    width = max(widths, key=lambda width: (widths[width], width), default=0) if dialect.separator else 1
    check_width(width if dialect.separator == "\t" or file.source.extension == ".csv" else 0, file.name)
    if _has_row_names(rows, width, _is_from_r(file.head, dialect.separator)):
        rows[0].insert(0, "")
    layout = find_layout(rows, given, width)
    body = [row for row in rows[layout.start :] if not is_blank(row)]
    fitting = sum(_fits(row, layout) for row in body)
    # A stray quote ends the trial early, and the few rows before it prove little.
    whole = len(rows) >= min(len(file.head), 20) / 4
    return _Reading(dialect, layout, body, fitting / len(body) if body and whole else 0)


def _has_row_names(rows: list[list[str]], width: int, is_quoted: bool) -> bool:
    """R names the rows, by default with numbers, and leaves that column out of the header."""
    if len(rows) < 2 or len(rows[0]) != width - 1 or not rows[0] or not rows[0][0]:
        return False
    if not all(cell[0].isalpha() for cell in rows[0] if cell):
        return False
    names = [row[0] for row in rows[1:] if row]
    is_known = any(plain_name(cell) in EVERY_NAME for cell in rows[0])
    # Under a lone bare name, "1,some text" may as well be one text.
    is_header = is_quoted or (is_known and width > 2 and len(rows) > 2)
    are_names = all(map(str.isdecimal, names)) or (width > 2 and (is_quoted or all(map(_ROW_NAME.fullmatch, names))))
    return is_header and are_names and len(set(names)) == len(names)


def _is_from_r(head: Sequence[str], separator: str) -> bool:
    """It quotes every name, of a column or of a row."""
    names = re.compile(f'"[^"]+"(?:{re.escape(separator)}"[^"]+")*')
    return len(head) > 1 and bool(
        names.fullmatch(head[0].strip()) and re.match(f'"[^"]+"{re.escape(separator)}', head[1])
    )


def _fits(cells: list[str], layout: Layout) -> bool:
    """Separators at the end of a line are optional where the header has no name."""
    return len(cells) >= len(layout.header or layout.columns) and is_blank(cells[len(layout.columns) :])


def _find_separator(file: TextFile, given: Collection[str]) -> _Dialect | None:
    first = next((line for line in file.head if line.strip()), "")
    if (words := set(first.lower().strip().split(" "))) >= HEATMAP or words == {"row", "word", "score"}:
        return _Dialect(" ", padded=True)
    if _QUOTED_NAMES.fullmatch(first.strip()) and _try(file, _Dialect(" "), given).layout.known:
        return _Dialect(" ")
    for separator in " \t;,":
        for dialect in (_Dialect(separator), _Dialect(separator, "quoted with backslashes")):
            found = _try(file, dialect, given) if _is_from_r(file.head, separator) else None
            if found and found.fit == 1 and found.layout.header and not found.layout.header[0]:
                return _Dialect(separator)
    readings = []
    for separator in "\t;|,":
        if lines := [line for line in file.head if separator in line]:
            padded = separator != "\t" and sum(_is_padded(line, separator) for line in lines) >= len(lines) / 2
            for quoting in ("quoted", "quotes as text"):
                readings.append(_try(file, _Dialect(separator, quoting, padded), given))
    tables = [reading for reading in readings if len(reading.layout.columns) > 1 and _is_table(reading, file)]
    named = file.source.extension in (".csv", ".tsv")
    single = _try(file, _Dialect("", "quotes as text"), given)
    if single.layout.known and not single.layout.titles and not any(table.layout.known for table in tables):
        return _Dialect("")
    if tables:
        return max(tables, key=lambda reading: (min(reading.layout.known, 2), reading.fit)).dialect
    return _Dialect("") if named else None


def _is_padded(line: str, separator: str) -> bool:
    bare = re.sub(r'"[^"]*"', '""', line).rstrip()
    spaced = bare.count(separator + " ")
    return spaced > 0 and bare.count(separator) == spaced + bare.count(separator + '"') + bare.endswith(separator)


def _is_table(reading: _Reading, file: TextFile) -> bool:
    """Prose has commas too, so a table needs a header, or a column that no sentence would give."""
    dialect, body = reading.dialect, reading.body
    if reading.layout.known > 1 or (reading.layout.known and (reading.fit >= 0.5 or not dialect.padded)):
        return True
    if dialect.separator == "\t":
        return reading.fit > 0.5
    split = [row for row in body if len(row) > 1]
    if not split or len(split) < 0.9 * len(body):
        return False
    named = file.source.extension in (".csv", ".tsv")
    if named and reading.fit >= 0.9 and not dialect.padded:
        return True
    return _has_column_of_codes(reading, named)


def _has_column_of_codes(reading: _Reading, named: bool) -> bool:
    dialect, split = reading.dialect, [row for row in reading.body if len(row) > 1]
    for cells in ([row[end].strip() for row in split] for end in (0, -1)):
        repeats = len(set(cells)) <= len(cells) / 2 and all(word_count(cell) <= 2 for cell in cells[1:])
        codes = not dialect.padded and all(_CODE.fullmatch(cell) for cell in cells)
        if codes or all(map(is_number, cells[1:] or cells)) or (repeats and (named or not dialect.padded)):
            return True
    return False


def _find_quoting(file: TextFile, dialect: _Dialect, given: Collection[str]) -> tuple[_Reading, list[str]]:
    """The reading that fits the whole file, and what to tell the user."""
    misfits: list[_Misfit] = []

    def attempt(quoting: str) -> _Reading | None:
        reading = _try(file, replace(dialect, quoting=quoting), given)
        try:
            headers = Counter(map(reading.layout.is_header, _body(file, reading)))
        except _Misfit as misfit:
            misfits.append(misfit)
            return None
        return replace(reading, records=headers[False], repeats=headers[True])

    quotes, tabs = count_quotes(file.lines(), dialect.separator, dialect.padded), dialect.separator == "\t"
    quoted = attempt("quoted") if quotes.opening or dialect.separator else None
    # If most lines have a quoted cell, a line that does not fit is broken, and no sign that quotes are text.
    bare = attempt("quotes as text") if (quotes.opening or not dialect.separator) and not quotes.usual else None
    if quoted and bare:
        # A writer that quotes leaves no quote inside a bare cell, and seldom writes a cell that looks like rows.
        swallowed = bare.records > quoted.records and dialect.separator != ""
        reading = bare if quotes.stray or (swallowed and tabs and not quotes.doubled) else quoted
        doubt = (
            f"{file.name} has {counted(quoted.records, 'record')} if quotes can join lines, and {bare.records:,} "
            f"if not; {reading.records:,} were read. If that is wrong, save it as JSON Lines."
        )
        return reading, [doubt] if swallowed else []
    escaped = attempt("quoted with backslashes") if quotes.escaped and not quoted and not (bare and tabs) else None
    if only := quoted or escaped or bare:
        return only, []
    raise AuditError(str(max(misfits, key=lambda misfit: misfit.line) if tabs else misfits[0]))


def _body(file: TextFile, reading: _Reading) -> Iterator[list[str]]:
    width, dialect = len(reading.layout.columns), reading.dialect
    first = read = size = 0  # the lines before this record, the lines read, and the record's characters

    def lines() -> Iterator[str]:
        nonlocal read, size
        for line in file.lines():
            read += 1
            size += len(line)
            if size > MAX_RECORD_CHARACTERS + 2:
                raise _Misfit(f"{too_long(f'{file.name}, line {first + 1}')} Or close its quote.", first)
            yield line

    reader = dialect.reader(lines())
    try:
        for _ in islice(reader, reading.layout.start):
            first, size = read, 0
        for cells in reader:
            if cells == [""] and width == 1:  # a quoted empty text, not a blank line
                yield cells
            elif not is_blank(cells):
                if len(cells) != width and not _fits(cells, reading.layout):
                    raise _Misfit(
                        f"{file.name}, line {first + 1} has {counted(len(cells), 'cell')}, and the table has "
                        f"{counted(width, 'column')}. Fix that line: a text with a "
                        f"{_SEPARATORS[dialect.separator or ',']} or a line break in it needs double quotes.",
                        first,
                    )
                yield cells
            first, size = read, 0
    except csv.Error as error:
        raise _Misfit(
            f"{file.name}, line {first + 1} opens a quote that is not closed properly. "
            'Close it, and write each quote inside the text twice ("").',
            first,
        ) from error


FORMAT = Format(_read)
