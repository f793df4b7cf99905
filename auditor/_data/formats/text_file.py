"""A file as text: which encoding it is in, and its lines."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial

from auditor._data.formats.source import Source
from auditor._data.limits import MAX_RECORD_CHARACTERS, too_long
from auditor._util.encoding import encoding_of
from auditor._util.errors import AuditError

_HEAD_LINES, _HEAD_CHARACTERS = 1000, 2_000_000
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class TextFile:
    source: Source
    encoding: str

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def encoding_in_words(self) -> str:
        return {"utf-8-sig": "UTF-8 with a BOM"}.get(self.encoding, self.encoding.replace("utf", "UTF"))

    @property
    def notes(self) -> list[str]:
        guess = f"{self.name} is not UTF-8, and {self.encoding} is a guess. If letters look wrong, save it as UTF-8."
        return [] if self.encoding.startswith("utf") else [guess]

    @contextmanager
    def open(self, errors: str = "strict") -> Iterator[io.TextIOWrapper]:
        with self.source.open() as raw, io.TextIOWrapper(raw, self.encoding, errors, newline="") as text:
            try:
                yield text
            except UnicodeError as error:
                raise self.undecodable() from error

    def lines(self, errors: str = "strict") -> Iterator[str]:
        """With their ends. Only CR and LF end a line: U+0085 and U+2028 occur inside real texts."""
        with self.open(errors) as text:
            for number, line in enumerate(iter(partial(text.readline, MAX_RECORD_CHARACTERS + 2), ""), 1):
                if len(line) > MAX_RECORD_CHARACTERS and len(line.rstrip("\r\n")) > MAX_RECORD_CHARACTERS:
                    raise too_long(f"{self.name}, line {number}")
                yield line

    @cached_property
    def head(self) -> list[str]:
        lines, size = [], 0
        for line in self.lines():
            lines.append(line)
            size += len(line)
            if len(lines) == _HEAD_LINES or (size > _HEAD_CHARACTERS and len(lines) > 3):
                break
        return lines

    def undecodable(self) -> AuditError:
        narrow = not self.encoding.startswith(("utf-16", "utf-32"))
        bad = _ESCAPED_BYTE if narrow else re.compile("\ufffd")
        lines = enumerate(self.lines("surrogateescape" if narrow else "replace"), 1)
        where = next((f", line {number}" for number, line in lines if bad.search(line)), "")
        return AuditError(
            f"{self.name}{where} has bytes that are not {self.encoding_in_words}, unlike the rest of the file. "
            "Fix that line, or save the whole file as UTF-8."
        )


def open_text(source: Source) -> TextFile:
    if (encoding := encoding_of(_blocks(source))) is None:
        raise AuditError(f"{source.name} is not text, nor a table in a known format. Save it as CSV or JSON Lines.")
    return TextFile(source, encoding)


def _blocks(source: Source) -> Iterator[bytes]:
    unbroken = 0
    with source.open() as file:
        # The reader will refuse a record so long, so the rest need not be unpacked.
        while unbroken <= 4 * MAX_RECORD_CHARACTERS and (block := file.read(1 << 20)):
            unbroken = 0 if b"\n" in block or b"\r" in block or b"{" in block else unbroken + len(block)
            yield block
