"""A comma-separated file that a spreadsheet opened and saved with semicolons, so that each line became one cell."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from auditor._data.formats.text_file import TextFile
from auditor._data.limits import MAX_RECORD_CHARACTERS


@dataclass(frozen=True)
class Restored(TextFile):
    """Gives the lines as they were. One with a semicolon in it became several cells, and the others were padded."""

    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL

    def lines(self, errors: str = "strict") -> Iterator[str]:
        for cells in self.cells(errors):
            yield ";".join(cells).rstrip(";") + "\n"

    def cells(self, errors: str = "strict") -> Iterator[list[str]]:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS + 1))
        return csv.reader(super().lines(errors), delimiter=";", strict=True, quoting=self.quoting)


def restored(file: TextFile) -> Restored | None:
    """None unless the file bears the marks of it. Prose can too, so the caller must see that a table results."""
    lines = [line.rstrip("\r\n") for line in file.head if line.strip()]
    if not lines or 2 * sum("," in line for line in lines) < len(lines) or all("\t" in line for line in lines):
        return None
    padded = all(";" in line for line in lines) and 2 * sum(line.endswith(";") for line in lines) > len(lines)
    if not padded and 2 * sum(";" in line for line in lines) > len(lines) + 1:
        return None
    first_quoted = next((line for line in file.lines() if '"' in line), "")
    if first_quoted and first_quoted.partition('"')[0][-1:] in ("", ";"):
        unwrapped = Restored(file.source, file.encoding)
        try:
            for _ in unwrapped.cells():
                pass
            return unwrapped
        except csv.Error:  # its quotes end before a comma, as they should
            pass
    return Restored(file.source, file.encoding, csv.QUOTE_NONE) if padded else None
