"""Bytes that can be read more than once: a file, or a copy of what came through a pipe."""

import bz2
import gzip
import hashlib
import lzma
import os
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from auditor._errors import AuditError, brief

_COMPRESSIONS: dict[str, tuple[tuple[bytes, ...], Callable[..., Any]]] = {
    "gzip": ((b"\x1f\x8b",), gzip.open),
    "bzip2": (tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)), bz2.open),
    "xz": ((b"\xfd7zXZ\x00",), lzma.open),
}


class Scratch:
    """A temporary file that lasts as long as something refers to it."""

    def __init__(self) -> None:
        handle, name = tempfile.mkstemp(prefix="auditor-")
        os.close(handle)
        self.path = Path(name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)


@dataclass(frozen=True)
class Source:
    name: str
    path: Path
    compression: str | None = None
    scratch: Scratch | None = None

    @property
    def extension(self) -> str:
        name = Path(self.name.lower())
        return (name.with_suffix("") if name.suffix in (".gz", ".bz2", ".xz") else name).suffix

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        opener = _COMPRESSIONS[self.compression][1] if self.compression else open
        with _reading(self.name), opener(self.path, "rb") as file:
            yield file

    def start(self, size: int) -> bytes:
        with self.open() as file:
            return file.read(size)

    def unpacked(self) -> "Source":
        """For the formats that need to seek."""
        if not self.compression:
            return self
        with self.open() as file:
            return _spooled(self.name, file)


def open_source(name: str) -> Source:
    if name == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise AuditError(
                "'-' reads the data from standard input, and nothing is piped in. Pipe it, or name a file."
            )
        source = _spooled("standard input", sys.stdin.buffer)
    else:
        source = Source(name, path_of(name))
        if not os.path.exists(source.path):  # noqa: PTH110 - Path.exists raises on a name that is too long
            raise AuditError(f"There is no data file {name}. Check the path.")
        if not source.path.is_file():
            with source.open() as pipe:
                source = _spooled(name, pipe)
    start = source.start(16)
    packed = [kind for kind, (marks, _) in _COMPRESSIONS.items() if start.startswith(marks)]
    return replace(source, compression=packed[0]) if packed else source


def path_of(name: str) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111 - Path.expanduser raises on "~$book.xlsx"


def split_part(name: str) -> tuple[str, str | None]:
    """`FILE#PART` names a workbook's sheet, or one method in a table of heatmaps."""
    if not os.path.exists(path_of(name)):  # noqa: PTH110
        for at in (at for at, character in enumerate(name) if character == "#"):
            if os.path.isfile(path_of(name[:at])):  # noqa: PTH113
                return name[:at], name[at + 1 :]
    return name, None


def sha256_of(sources: list[Source]) -> str:
    digest = hashlib.sha256()
    for source in sources:
        with replace(source, compression=None).open() as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
    return digest.hexdigest()


def _spooled(name: str, stream: IO[bytes]) -> Source:
    with _reading(name):
        scratch = Scratch()
        with scratch.path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
    return Source(name, scratch.path, scratch=scratch)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise unreadable(name, error) from error


def unreadable(name: str, error: BaseException) -> AuditError:
    return AuditError(f"Cannot read {name} ({brief(error)}). Check the file, or copy it again.")
