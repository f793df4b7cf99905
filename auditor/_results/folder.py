"""Puts a report's files in place so that a crash leaves the old set or the new one."""

import ctypes
import hashlib
import json
import os
import shutil
import sys
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from auditor._util.access import PUBLIC, Access, create
from auditor._util.errors import AuditError

MANIFEST = "run.json"
FORMAT = "auditor-report"
BATCH_MANIFEST = "batch.json"
DEFAULT_FOLDER = "audit"
_STAGING = ".auditor-partial-"


def check_writable(folder: Path, names: list[str]) -> None:
    """Refuses now, rather than after the work, a folder that a report cannot go into."""
    try:
        if (folder / BATCH_MANIFEST).exists():
            raise AuditError(f"{folder} holds the results of `auditor batch`. Name another folder with --out.")
        _own_files(folder, names)
        nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    except OSError as error:
        raise _unwritable(folder, error.strerror) from error
    if not nearest.is_dir():
        raise AuditError(f"{nearest} is a file, not a folder. Name another folder with --out.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise _unwritable(folder, "Permission denied")


def write_folder(folder: Path, files: Mapping[str, bytes], access: Access = PUBLIC) -> None:
    """`files` includes the manifest, whose "files" entry names the rest. Other files there are kept."""
    check_writable(folder, list(files))
    target = folder.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with _locked(target.parent):
            own = _own_files(target, list(files))
            _finish_in_place(target)
            shutil.rmtree(_staging(target.parent, target), ignore_errors=True)  # left by a writer that was killed
            if _can_swap(target):
                _swap_in(target, files, own, access)
            else:
                _write_in_place(target, files, own, access)
    except OSError as error:
        raise _unwritable(folder, error.strerror) from error


def read_file(folder: Path, name: str, sha256: str) -> bytes:
    """The file as the manifest describes it. A writer that was killed may have left it one step from its place."""
    target = folder.resolve()
    for path in (_staging(target, target) / name, target / name):  # in the order that it moves
        with suppress(FileNotFoundError):
            if hashlib.sha256(content := path.read_bytes()).hexdigest() == sha256:
                return content
    raise ValueError(f"{name} is missing, or is not the file that {MANIFEST} describes")


def write_file(path: Path, content: bytes, access: Access = PUBLIC) -> None:
    """One file, whole or not at all."""
    target = path.resolve()
    try:
        if is_stream(path):
            with path.open("ab") as stream:
                stream.write(content)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        _clear_abandoned(target.parent)
        with _partial_file(target.parent, access) as file:
            _write_synced(file, content)
            if sys.platform == "win32":  # it cannot rename an open file
                file.close()
            Path(file.name).replace(target)
    except OSError as error:
        raise AuditError(f"Cannot write {path}: {error.strerror}. Free some space or name another file.") from error


@contextmanager
def _partial_file(folder: Path, access: Access) -> Iterator[IO[bytes]]:
    """It is locked while its writer lives, which tells it from one that a killed writer left."""
    while True:
        path = folder / f"{_STAGING}{uuid.uuid4().hex}"
        try:
            with create(path, access) as file:
                with suppress(OSError):  # some network file systems have no locks
                    _lock(file.fileno())
                if path.exists():  # else another writer cleared it just before the lock
                    yield file
                    return
        finally:
            with suppress(OSError):
                path.unlink()


def _clear_abandoned(folder: Path) -> None:
    for path in folder.glob(f"{_STAGING}*"):
        with suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    _lock(file.fileno(), wait=False)
                    path.unlink()


def is_stream(path: Path) -> bool:
    """Such as /dev/stdout or a pipe, which must be written to, not replaced."""
    return str(path).startswith(("/dev/std", "/dev/fd/")) or path.is_fifo() or path.is_char_device()


def _unwritable(folder: Path, why: str | None) -> AuditError:
    return AuditError(f"Cannot write the report to {folder}: {why}. Fix that, or name another --out folder.")


def _own_files(folder: Path, names: list[str]) -> set[str]:
    """The files of the report already there."""
    present = [name for name in names if (folder / name).exists()]  # first, since another run may be about to land
    own = {MANIFEST, *described} if (described := _described(folder)) else set()
    for name in present:
        if name not in own:
            raise AuditError(
                f"{folder / name} is not part of an auditor report, so it will not be replaced. "
                "Move it, or name another folder with --out."
            )
    return own


def _described(folder: Path) -> dict[str, Any]:
    """The files that the manifest there names, with their hashes."""
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, KeyError, TypeError):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] == FORMAT:
            return dict(manifest["files"])
    return {}


def _can_swap(target: Path) -> bool:
    """Renaming a mount point fails; renaming a working directory or a tree pulls it from under its users."""
    if not target.exists():
        return True
    if os.path.ismount(target) or target == Path.cwd() or not os.access(target.parent, os.W_OK):
        return False
    return not any(entry.is_dir() for entry in target.iterdir())


def _swap_in(target: Path, files: Mapping[str, bytes], own: set[str], access: Access) -> None:
    staging = _staging(target.parent, target)
    try:
        _stage(staging, files, access)
        if not target.exists():
            staging.rename(target)
            return
        shutil.copymode(target, staging)
        for entry in target.iterdir():
            if entry.name not in own:
                try:
                    os.link(entry, staging / entry.name, follow_symlinks=False)
                except OSError:
                    shutil.copy2(entry, staging / entry.name, follow_symlinks=False)
        _exchange(staging, target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _write_in_place(target: Path, files: Mapping[str, bytes], own: set[str], access: Access) -> None:
    """Replacing the manifest is the one step that commits. `read_file` finds the rest on either side of its move."""
    staging = _staging(target, target)
    try:
        _stage(staging, files, access)
        (staging / MANIFEST).replace(target / MANIFEST)
        for entry in target.iterdir():
            if entry.name in own and entry.name not in files:
                entry.unlink()
    finally:
        _finish_in_place(target)


def _finish_in_place(target: Path) -> None:
    """Moves in the staged files that the manifest describes, and drops any others."""
    staging = _staging(target, target)
    if staging.is_dir():
        described = _described(target)
        for entry in list(staging.iterdir()):
            if described.get(entry.name) == hashlib.sha256(entry.read_bytes()).hexdigest():
                entry.replace(target / entry.name)
        shutil.rmtree(staging, ignore_errors=True)


def _staging(place: Path, target: Path) -> Path:
    # Inside a folder the name is fixed, since a mounted folder has another name outside its container.
    return place / f"{_STAGING}{'' if place == target else target.name[:200]}"


def _stage(staging: Path, files: Mapping[str, bytes], access: Access) -> None:
    staging.mkdir()
    for name, content in files.items():
        with create(staging / name, access) as file:
            _write_synced(file, content)


def _write_synced(file: IO[bytes], content: bytes) -> None:
    file.write(content)
    file.flush()
    os.fsync(file.fileno())


def _exchange(staging: Path, target: Path) -> None:
    if sys.platform == "linux":
        at_cwd, exchange = -100, 2
        rename = getattr(ctypes.CDLL(None), "renameat2", None)
        if rename and rename(at_cwd, bytes(staging), at_cwd, bytes(target), exchange) == 0:
            return
    previous = target.with_name(f"{target.name}.previous-{uuid.uuid4().hex[:8]}")
    try:
        target.rename(previous)
        staging.rename(target)
    finally:
        if previous.exists():
            previous.rename(staging if target.exists() else target)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Writers take turns. The lock is on the folder itself, so it leaves no file and dies with its process."""
    with ExitStack() as held:
        with suppress(OSError):  # some network file systems have no locks; the manifest's hashes remain
            handle = os.open(folder, os.O_RDONLY)
            held.callback(os.close, handle)
            _lock(handle)
        yield


def _lock(handle: int, wait: bool = True) -> None:
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(handle, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
