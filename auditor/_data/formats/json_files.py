"""JSON Lines and JSON arrays, a record at a time."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TextIO

from auditor._data.formats.format import DataFile, Format
from auditor._data.formats.objects import records_within, table_of
from auditor._data.formats.table import Table
from auditor._data.formats.text_file import TextFile
from auditor._data.limits import MAX_NESTING, MAX_RECORD_CHARACTERS, is_too_deep, too_deep, too_long
from auditor._util.errors import AuditError

_DECODER = json.JSONDecoder(strict=False)  # a raw tab inside a string has only one meaning
_SPACE = re.compile(r"[\s\ufeff]*")
_OPENING = re.compile(r'\{\s*["}]|\[\s*[{"\]]|\[\s*\[\s*["\d]')
_CHUNK = 1 << 16


def _is_json(file: TextFile) -> bool:
    start = _start(file)
    lines = [line.strip() for line in start.split("\n") if line.strip()]
    braced = sum(line.startswith("{") and line.rstrip(",").endswith("}") for line in lines)
    named = file.source.extension in (".json", ".jsonl", ".ndjson")
    return named or bool(_OPENING.match(start)) or braced > len(lines) / 2


def _read(data: DataFile) -> Table | None:
    if not _is_json(file := data.text):
        return None
    start = _start(file)
    first, _, rest = start.replace("\r", "\n").partition("\n")
    values: Callable[[], Iterator[tuple[int, Any]]]
    if start.startswith("[") and not (first.rstrip().endswith("]") and rest.lstrip().startswith("[")):
        kind, values = "JSON array", lambda: _streamed(file, array=True)
    elif start.startswith("{") and _continues(first.rstrip(), rest.lstrip()):
        kind, values = "JSON", lambda: _streamed(file, array=False)
    else:
        kind, values = "JSON Lines", lambda: _by_line(file)
    opening = [value for _, value in islice(values(), 2)]
    if len(opening) == 1 and kind != "JSON array" and (inner := records_within(opening[0], file.name)) is not None:
        words = f"JSON, {file.encoding_in_words}"
        return table_of(lambda: enumerate(inner, 1), words, file.name, "record", one_object=True)
    return table_of(values, f"{kind}, {file.encoding_in_words}", file.name, "line")


def _continues(line: str, rest: str) -> bool:
    """Whether the object that this line opens goes on in the next."""
    return line.endswith(("{", "[")) or (bool(rest) and not line.endswith("}") and not rest.startswith("{"))


def _start(file: TextFile) -> str:
    with file.open() as text:
        return text.read(_CHUNK).lstrip()


def _by_line(file: TextFile) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(file.lines(), 1):
        line = line.strip().lstrip("\ufeff")  # files joined with `cat` keep their BOMs
        if not line:
            continue
        try:
            value, end = _DECODER.raw_decode(line)
            if end < len(line):
                raise json.JSONDecodeError("More follows the record", line, end)
        except (ValueError, RecursionError) as error:
            raise _invalid(error, f"{file.name}, line {number}") from error
        if end > 2 * MAX_NESTING and line.count("[") + line.count("{") > MAX_NESTING and is_too_deep(value):
            raise too_deep(f"{file.name}, line {number}")
        yield number, value


def _invalid(error: Exception, where: str) -> AuditError:
    if isinstance(error, RecursionError):
        return too_deep(where)
    cause = error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else "a number is too long"
    return AuditError(f"{where} is not valid JSON ({cause}). Fix or remove that line.")


class _Window:
    """The part of a file that is being parsed."""

    def __init__(self, name: str, stream: TextIO) -> None:
        self._name, self._stream = name, stream
        self._text, self._at = "", 0
        self.line = 1

    @property
    def where(self) -> str:
        return f"{self._name}, line {self.line}"

    def peek(self) -> str:
        """The next character that is not a space; empty at the end of the file."""
        while True:
            self._move_to(_SPACE.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._extend():
                return self._text[self._at : self._at + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
                break
            except json.JSONDecodeError as error:
                if error.msg.startswith("Unterminated") or error.pos > len(self._text) - 16:
                    if len(self._text) - self._at > MAX_RECORD_CHARACTERS:
                        raise too_long(self.where) from None
                    if self._extend():
                        continue
                self._move_to(error.pos)
                raise _invalid(error, self.where) from error
            except (ValueError, RecursionError) as error:
                raise _invalid(error, self.where) from error
        if end - self._at > MAX_RECORD_CHARACTERS:
            raise too_long(self.where)
        if end - self._at > 2 * MAX_NESTING and is_too_deep(value):
            raise too_deep(self.where)
        self._move_to(end)
        return value

    def _move_to(self, position: int) -> None:
        self.line += self._text.count("\n", self._at, position)
        self._at = position

    def _extend(self) -> bool:
        more = self._stream.read(max(_CHUNK, len(self._text) - self._at))
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)


def _streamed(file: TextFile, array: bool) -> Iterator[tuple[int, Any]]:
    """The items of one array, or else values that follow one another, as `jq` prints them."""
    with file.open() as stream:
        window = _Window(file.name, stream)
        if not array:
            while window.peek():
                yield window.line, window.value()
            return
        window.take("[")
        while not window.take("]"):
            if not window.peek():
                raise AuditError(f"{window.where} ends inside the JSON array. The file is cut short: copy it again.")
            yield window.line, window.value()
            if not window.take(",") and window.peek() not in ("]", ""):
                raise AuditError(f"{window.where} is not valid JSON (a comma is missing before it). Fix that line.")
        if window.peek():
            raise AuditError(f"{window.where} comes after the end of the JSON array. Put every record in one array.")


FORMAT = Format(_read)
