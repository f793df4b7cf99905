"""Plain text: each line is a record, whatever it holds."""

import re
from collections.abc import Iterator

from auditor._data.formats.format import DataFile, Format
from auditor._data.formats.table import Table
from auditor._data.formats.text_file import TextFile
from auditor._util.wording import counted

WHOLE_LINE = "line"  # the only column of plain text. Asking for it turns detection off


def _read_if_asked(data: DataFile) -> Table | None:
    if WHOLE_LINE not in data.given:
        return None
    is_a_column = WHOLE_LINE in re.split(r'[\t;|,"\r\n]', "".join(data.text.head[:30]).lower())
    return None if is_a_column else read_plain(data.text)


def read_plain(file: TextFile) -> Table:
    filled = blank = gap = 0
    for line in file.lines():
        if line.strip():
            filled, blank, gap = filled + 1, blank + gap, 0
        else:
            gap += 1
    notes = [f"{counted(blank, 'blank line')} skipped, and not counted as records."] if blank else []
    return Table(
        f"plain text, {file.encoding_in_words}",
        [WHOLE_LINE] if filled else [],
        lambda: ({WHOLE_LINE: line} for _, line in filled_lines(file)),
        notes,
    )


def filled_lines(file: TextFile) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(file.lines(), 1):
        if not line.isspace():
            yield number, line.rstrip("\r\n")


FORMAT = Format(_read_if_asked)
