"""Bytes that can be read more than once: a file, or a copy of what came through a pipe."""

import bz2
import errno
import gzip
import hashlib
import io
import lzma
import os
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from auditor._data.formats.scratch import Scratch
from auditor._data.limits import BlankSpaceLimit
from auditor._util.errors import AuditError, brief
from auditor._util.paths import path_of

_COMPRESSIONS: dict[str, tuple[tuple[bytes, ...], Callable[..., Any]]] = {
    "gzip": ((b"\x1f\x8b",), gzip.open),
    "bzip2": (tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)), bz2.open),
    "xz": ((b"\xfd7zXZ\x00",), lzma.open),
}


@dataclass(frozen=True)
class Source:
    name: str
    content: Path | Scratch
    compression: str | None = None

    @property
    def extension(self) -> str:
        name = Path(self.name.lower())
        return (name.with_suffix("") if name.suffix in (".gz", ".bz2", ".xz") else name).suffix

    def stored(self) -> IO[bytes]:
        """The bytes as they are, packed or not."""
        return self.content.open("rb") if isinstance(self.content, Path) else self.content.reader()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        unpack = _COMPRESSIONS[self.compression][1] if self.compression else nullcontext
        with _reading(self.name), self.stored() as stored, unpack(stored) as file:
            yield io.BufferedReader(BlankSpaceLimit(file, self.name))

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
        if not _is_regular_file(name):
            with _reading(name), source.stored() as pipe:
                source = _spooled(name, pipe)
    start = source.start(16)
    packed = [kind for kind, (marks, _) in _COMPRESSIONS.items() if start.startswith(marks)]
    return replace(source, compression=packed[0]) if packed else source


def _is_regular_file(name: str) -> bool:
    try:
        return stat.S_ISREG(path_of(name).stat().st_mode)
    except PermissionError as error:
        raise unreadable(name, error) from error
    except (OSError, ValueError) as error:
        raise AuditError(f"There is no data file {name}. Check the path.") from error


def sha256_of(sources: list[Source]) -> str:
    digest = hashlib.sha256()
    for source in sources:
        with _reading(source.name), source.stored() as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
    return digest.hexdigest()


def _spooled(name: str, stream: IO[bytes]) -> Source:
    with _reading(name):
        return Source(name, Scratch(iter(partial(stream.read, 1 << 20), b"")))


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise unreadable(name, error) from error


def unreadable(name: str, error: BaseException) -> AuditError:
    """A library's own words may hold the data, so they are only quoted."""
    code = error.errno if isinstance(error, OSError) else None
    if code in (errno.EACCES, errno.EPERM):
        return AuditError(f"Cannot read {name}: Permission denied. Check its permissions and those of its folders.")
    cause = os.strerror(code) if code else f"it is damaged or cut short: {type(error).__name__}"
    return AuditError(f"Cannot read {name} ({cause}). Check the file, or copy it again.", quote=brief(error))
