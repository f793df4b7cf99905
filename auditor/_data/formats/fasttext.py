"""fastText: a text on each line, with its labels before or after it."""

import re
from collections.abc import Iterator

from auditor._data.formats.format import DataFile, Format
from auditor._data.formats.plain import filled_lines
from auditor._data.formats.table import Row, Table
from auditor._data.formats.text_file import TextFile
from auditor._data.names import KNOWN, plain_name

_LEADING = re.compile(r"\s*((?:__label__[^\s,]+(?:\s+|$))+)")
_TRAILING = re.compile(r"(?<!\S)((?:__label__\S+\s*)+)$")


def _is_fasttext(file: TextFile) -> bool:
    lines = [line for line in file.head if line.strip()]
    marked = sum(bool(_LEADING.match(line) or _TRAILING.search(line[-1000:])) for line in lines)
    headed = bool(lines) and any(
        plain_name(cell) in KNOWN for cell in lines[0].split("\t") if "__label__" not in lines[0]
    )
    return (
        marked > len(lines) / 2 and not headed and not all(line.count("\t") > line.count("__label__") for line in lines)
    )


def _read(data: DataFile) -> Table | None:
    if not _is_fasttext(file := data.text):
        return None

    def rows() -> Iterator[Row]:
        for _, line in filled_lines(file):
            if match := _LEADING.match(line):
                text = line[match.end() :]
            elif "__label__" in line and (match := _TRAILING.search(line, max(0, len(line) - 1000))):
                text = line[: match.start()].rstrip()
            else:
                yield {"label": None, "text": line}
                continue
            labels = [label.removeprefix("__label__") for label in match[1].split()]
            yield {"label": labels[0] if len(labels) == 1 else labels, "text": text}

    return Table(f"fastText, {file.encoding_in_words}", ["label", "text"], rows)


FORMAT = Format(_read)
