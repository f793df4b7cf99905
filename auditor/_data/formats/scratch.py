"""A temporary copy of data. It has no name on disk, so it ends with the process, however that ends."""

import io
import tempfile
import weakref
from collections.abc import Iterable
from typing import Any


class Scratch:
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it stays open while anything refers to it
        weakref.finalize(self, self._file.close)
        self._file.writelines(chunks)
        self._file.flush()
        self.size = self._file.tell()

    def reader(self) -> io.BufferedReader:
        return io.BufferedReader(_Reader(self), 1 << 16)

    def read_at(self, position: int, buffer: Any) -> int:
        self._file.seek(position)
        return self._file.readinto(buffer)


class _Reader(io.RawIOBase):
    """Keeps its own position, since passes over the data overlap."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch, self._position = scratch, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._scratch.size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = self._scratch.read_at(self._position, buffer)
        self._position += count
        return count
