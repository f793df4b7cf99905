"""How large a record may be. Past a limit, the file is refused at once, before memory runs out."""

import io
from typing import IO, Any

from auditor._util.errors import AuditError

MAX_RECORD_CHARACTERS = 10_000_000
MAX_NESTING = 100
MAX_COLUMNS = 20_000
MAX_WORKBOOK_TEXT_BYTES = 100_000_000  # a workbook's table of strings cannot be streamed
MAX_WORKBOOK_ROW_BYTES = 4 * MAX_RECORD_CHARACTERS
MAX_BLANK_BYTES = 5_000_000
BLANK_PER_BYTE = 100  # allowed beyond that, for each byte of content


def too_long(where: str) -> AuditError:
    return AuditError(
        f"{where} is over the limit of {MAX_RECORD_CHARACTERS:,} characters for one record. "
        "Give each record its own line or row, or shorten this one."
    )


def too_deep(where: str) -> AuditError:
    return AuditError(f"{where} is nested past the limit of {MAX_NESTING} levels. Flatten or remove that record.")


def check_width(columns: int, name: str) -> None:
    if columns > MAX_COLUMNS:
        raise AuditError(f"{name} is over the limit of {MAX_COLUMNS:,} columns. Keep only the texts and the label.")


class BlankSpaceLimit(io.RawIOBase):
    """Passes bytes on, until they are nearly all blank lines. A small archive can hold gigabytes of those."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name, self._allowed = file, name, MAX_BLANK_BYTES

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._file.read(len(buffer))
        filled = chunk.translate(None, b" \r\n")
        content = filled.translate(None, b"\0\t\f\v,;|")  # not the zeros of UTF-16, nor an empty row's separators
        self._allowed += BLANK_PER_BYTE * len(content) - (len(chunk) - len(filled))
        if self._allowed < 0:
            raise AuditError(
                f"{self._name} is over the limit of {MAX_BLANK_BYTES // 10**6} MB of blank lines and spaces with "
                "next to nothing between them. Remove them."
            )
        buffer[: len(chunk)] = chunk
        return len(chunk)


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [item for item in level if isinstance(item, list | dict)]
        if not containers:
            return False
        level = [inner for item in containers for inner in (item.values() if isinstance(item, dict) else item)]
    return True
