"""The evidence on whether a delimited file's quotes are syntax or text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass
class Quotes:
    """Counts of lines."""

    lines: int = 0
    opening: int = 0  # a cell starts with a quote
    wrapped: int = 0  # a cell is quoted from end to end
    stray: int = 0  # a quote stands inside a bare cell
    doubled: int = 0
    escaped: int = 0  # a quote follows a backslash

    @property
    def usual(self) -> bool:
        return self.wrapped > max(self.lines / 2, 2 * self.stray)


def count_quotes(lines: Iterable[str], separator: str, padded: bool) -> Quotes:
    edge = re.escape(separator or "\n")
    opener = rf'(?:^|(?<={edge})){" *" if padded else ""}"'
    opens, wrapped = re.compile(opener), re.compile(rf'{opener}[^"]*+(?:""[^"]*+)*+"(?={edge}|[\r\n]|$)')
    quotes = Quotes()
    inside = False  # a quoted cell that began on an earlier line
    for line in lines:
        quotes.lines += 1
        if '"' not in line:
            continue
        opening, odd = bool(opens.search(line)), line.count('"') % 2 == 1
        rest, whole_cells = wrapped.subn("", line)
        quotes.opening += opening
        quotes.wrapped += whole_cells > 0
        quotes.stray += '"' in rest and not inside and not (opening and odd)
        quotes.doubled += '""' in line
        quotes.escaped += '\\"' in line
        inside = inside != odd and (inside or opening)
    return quotes
