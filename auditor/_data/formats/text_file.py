"""A file as text: which encoding it is in, and its lines."""

import codecs
import heapq
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial

from auditor._data.formats.source import Source
from auditor._data.limits import MAX_RECORD_CHARACTERS, too_long
from auditor._util.errors import AuditError

_HEAD_LINES, _HEAD_CHARACTERS = 1000, 2_000_000
_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SINGLE_BYTE_LATIN = ("cp1252", "cp1250", "cp1254", "cp1257", "mac_roman")
_OTHER_SCRIPTS = (
    "gb18030",
    "big5",
    "cp932",
    "euc_jp",
    "cp949",
    "cp1251",
    "koi8_r",
    "cp1253",
    "cp1255",
    "cp1256",
    "cp874",
)
_CONTROL_BYTES = re.compile(rb"[\x01-\x08\x0e-\x19]")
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
    start = source.start(4096)
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return TextFile(source, encoding)
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > max(len(start) / 50, 8 * min(even, odd)) and (
        b"\n\0" in start or b"\0\n" in start or even + odd > len(start) / 3
    ):
        return TextFile(source, "utf-16-be" if even > odd else "utf-16-le")
    if len(_CONTROL_BYTES.findall(start)) > max(2, len(start) / 50) or even + odd > len(start) / 2:
        raise AuditError(f"{source.name} is not text, nor a table in a known format. Save it as CSV or JSON Lines.")
    return TextFile(source, "utf-8" if _is_utf8(source) else _legacy_encoding(source))


def _is_utf8(source: Source) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    unbroken = 0
    with source.open() as file:
        try:
            while chunk := file.read(1 << 20):
                decoder.decode(chunk)
                unbroken = 0 if b"\n" in chunk or b"\r" in chunk or b"{" in chunk else unbroken + len(chunk)
                if unbroken > 4 * MAX_RECORD_CHARACTERS:
                    return True  # the reader will refuse this record, so the rest need not be unpacked
            decoder.decode(b"", final=True)
        except UnicodeDecodeError:
            return False
    return True


def _legacy_encoding(source: Source) -> str:
    from charset_normalizer import from_bytes

    pieces = heapq.nsmallest(400, _beyond_ascii(source), key=lambda piece: (zlib.crc32(piece), piece))
    as_utf8 = [piece.decode("utf-8", "surrogateescape") for piece in pieces]
    if sum(not _ESCAPED_BYTE.search(piece) for piece in as_utf8) > len(pieces) / 5:
        raise TextFile(source, "utf-8").undecodable()
    sample = b"\n".join(pieces)
    runs = re.findall(rb"[\x80-\xff]+", sample)
    # Accents stand alone among ASCII letters. Other scripts come in runs, and text in them is rarely so short.
    is_latin = sum(len(run) for run in runs if len(run) > 2) < sum(map(len, runs)) / 4
    candidates = list(_SINGLE_BYTE_LATIN if is_latin else _OTHER_SCRIPTS + _SINGLE_BYTE_LATIN)
    matches = from_bytes(sample, cp_isolation=candidates, preemptive_behaviour=False, steps=20)
    best = matches.best()
    if best is None and not is_latin:
        raise AuditError(f"{source.name} is not UTF-8, and its encoding cannot be told. Save it as UTF-8.")
    western = next((match for match in matches if "cp1252" in match.could_be_from_charset), None)
    if best is None or (
        is_latin and western and western.chaos <= best.chaos + 0.01 and western.coherence >= best.coherence - 0.05
    ):
        undefined = any(re.search(rb"[\x81\x8d\x8f\x90\x9d]", piece) for piece in _beyond_ascii(source))
        return "latin-1" if undefined else "cp1252"
    return best.encoding


def _beyond_ascii(source: Source) -> Iterator[bytes]:
    """Short stretches around the bytes that tell one encoding from another, cut between characters."""
    with TextFile(source, "latin-1").open() as file:
        for line in iter(partial(file.readline, 1 << 20), ""):
            if not line.isascii():
                raw = line.encode("latin-1").strip(b"\r\n")
                for match in re.finditer(rb"[\x80-\xff].{0,200}[^\x00-\x2f]*", raw):
                    before = raw[max(0, match.start() - 40) : match.start()]
                    if len(match[0]) < 20_000:
                        yield (before if before.isascii() else b"") + match[0]
