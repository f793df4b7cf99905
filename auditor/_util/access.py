"""Who could read the data, so that a file that holds its texts is readable by no one else."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from auditor._util.paths import SHARD_EXTENSIONS, path_of, split_part


@dataclass(frozen=True)
class Barrier:
    """A file or folder on the way to the data that does not let everyone through."""

    group: int | None = None  # the group that it admits besides its owner
    folder: Path | None = None  # it also guards whatever is written inside it


Access = frozenset[Barrier]
PUBLIC: Access = frozenset()
PRIVATE: Access = frozenset({Barrier()})


def access_to(files: list[Path]) -> Access:
    """Data that is in no file, such as a pipe or a list, is taken to be private."""
    try:
        real = [file.resolve(strict=True) for file in files]
        if not real or not all(file.is_file() for file in real):
            return PRIVATE
        folders = {folder for file in (*real, *files) for folder in (file.parent.resolve() / file.name).parents}
        return frozenset(barrier for path in (*real, *folders) for barrier in _barrier_at(path))
    except (OSError, RuntimeError):  # the latter is a loop of links
        return PRIVATE


def data_files(data: Any) -> list[Path]:
    """The files behind a DATA argument: a file, FILE#PART or a folder of shards."""
    if not isinstance(data, str | os.PathLike) or (name := os.fspath(data)) == "-":
        return []
    path = path_of(split_part(name)[0])
    if os.path.isdir(path):  # noqa: PTH112 - Path's own tests raise on a long name
        depths = ("*", "*/*", "*=*/**/*")  # the later ones are those of a split, and of Hive partitions
        return [file for depth in depths for extension in SHARD_EXTENSIONS for file in path.glob(depth + extension)]
    return [path] if os.path.exists(path) else []  # noqa: PTH110


def create(path: Path, access: Access) -> IO[bytes]:
    """A new file that is at no moment more readable than `access` allows, or than the umask does."""
    around = path.resolve().parents
    groups = {barrier.group for barrier in access if barrier.folder not in around}
    file = open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if groups else 0o666))  # noqa: SIM115
    if len(groups) == 1 and (group := groups.pop()) is not None and not _has_acl(path):
        with suppress(OSError):  # one who is not in that group keeps the file private
            os.fchown(file.fileno(), -1, group)
            os.umask(umask := os.umask(0o077))
            os.fchmod(file.fileno(), 0o640 & ~umask)
    return file


def _barrier_at(path: Path) -> Iterator[Barrier]:
    status = path.stat()
    folder = path if stat.S_ISDIR(status.st_mode) else None
    group, others = (stat.S_IXGRP, stat.S_IXOTH) if folder else (stat.S_IRGRP, stat.S_IROTH)
    if not status.st_mode & group:
        yield Barrier(None, folder)
    elif not status.st_mode & others:
        yield Barrier(None if _has_acl(path) else status.st_gid, folder)


def _has_acl(path: Path) -> bool:
    """With an access list, the group's bits are a ceiling for everyone on the list, and say nothing of the group."""
    with suppress(OSError):
        return sys.platform == "linux" and "system.posix_acl_access" in os.listxattr(path)
    return False
