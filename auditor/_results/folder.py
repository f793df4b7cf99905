"""Puts a report's files in place so that a crash leaves the old set or the new one."""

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

from filelock import lock_descriptor

from auditor._util.access import PUBLIC, Access, create
from auditor._util.errors import AuditError

MANIFEST = "run.json"
FORMAT = "auditor-report"
BATCH_MANIFEST = "batch.json"
DEFAULT_FOLDER = "audit"
_STAGING = ".auditor-partial-"
_REPLACED = ".replaced.json"  # among the staged files: those of the report that they replace


def check_writable(folder: Path, names: list[str]) -> None:
    """Refuses now, rather than after the work, a folder that a report cannot go into."""
    try:
        if (folder / BATCH_MANIFEST).exists():
            raise AuditError(f"{folder} holds the results of `auditor batch`. Name another folder with --out.")
        _check_own(folder, names)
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
        target.mkdir(parents=True, exist_ok=True)
        with _locked(target):
            _finish(target)
            _check_own(target, list(files))
            try:
                _stage(target, files, access)
                (target / _STAGING / MANIFEST).replace(target / MANIFEST)  # the one step that commits
            finally:
                _finish(target)
    except OSError as error:
        raise _unwritable(folder, error.strerror) from error


def finish_interrupted(folder: Path) -> None:
    """Completes what a killed writer had committed there, and drops what it had not."""
    if (folder / _STAGING).is_dir():
        with _locked(folder):
            _finish(folder)


def read_file(folder: Path, name: str, sha256: str) -> bytes:
    """The file as the manifest describes it. A writer that was killed may have left it one step from its place."""
    target = folder.resolve()
    for path in (target / _STAGING / name, target / name):  # in the order that it moves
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
        clear_abandoned(target.parent)
        with partial_file(target.parent, access) as file:
            _write_synced(file, content)
            if sys.platform == "win32":  # it cannot rename an open file
                file.close()
            Path(file.name).replace(target)
    except OSError as error:
        raise AuditError(f"Cannot write {path}: {error.strerror}. Free some space or name another file.") from error


@contextmanager
def partial_file(folder: Path, access: Access) -> Iterator[IO[bytes]]:
    """It is locked while its writer lives, which tells it from one that a killed writer left."""
    while True:
        path = folder / f"{_STAGING}{uuid.uuid4().hex}"
        try:
            with create(path, access) as file:
                with suppress(OSError):  # some network file systems have no locks
                    lock_descriptor(file.fileno())
                if path.exists():  # else another writer cleared it just before the lock
                    yield file
                    return
        finally:
            with suppress(OSError):
                path.unlink()


def clear_abandoned(folder: Path) -> None:
    for path in folder.glob(f"{_STAGING}*"):
        with suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    if lock_descriptor(file.fileno(), blocking=False):
                        path.unlink()


def is_stream(path: Path) -> bool:
    """Such as /dev/stdout or a pipe, which must be written to, not replaced."""
    return str(path).startswith(("/dev/std", "/dev/fd/")) or path.is_fifo() or path.is_char_device()


def _unwritable(folder: Path, why: str | None) -> AuditError:
    return AuditError(f"Cannot write the report to {folder}: {why}. Fix that, or name another --out folder.")


def _check_own(folder: Path, names: list[str]) -> None:
    """Only the files of the report already there may be replaced."""
    present = [name for name in names if (folder / name).exists()]  # first, since another run may be about to land
    replaced, described = _described(folder / _STAGING / _REPLACED), _described(folder / MANIFEST)
    own = {MANIFEST, *described, *replaced} if described else set()
    for name in present:
        if name not in own:
            raise AuditError(
                f"{folder / name} is not part of an auditor report, so it will not be replaced. "
                "Move it, or name another folder with --out."
            )


def _described(path: Path) -> dict[str, Any]:
    """The files that a manifest names, with their hashes."""
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, KeyError, TypeError):
        manifest = json.loads(path.read_bytes())
        if manifest["format"] == FORMAT:
            return dict(manifest["files"])
    return {}


def _stage(target: Path, files: Mapping[str, bytes], access: Access) -> None:
    """Inside the folder, since it may be a mount point or the working directory, and neither can be swapped."""
    (target / _STAGING).mkdir()
    replaced = {"format": FORMAT, "format_version": 1, "files": _described(target / MANIFEST)}
    for name, content in {_REPLACED: json.dumps(replaced).encode(), **files}.items():
        with create(target / _STAGING / name, access) as file:
            _write_synced(file, content)


def _finish(target: Path) -> None:
    """Leaves the files that the manifest describes, whether it is the old one or the new. It can be done twice."""
    staging = target / _STAGING
    if not staging.is_dir():
        return
    described = _described(target / MANIFEST)
    for entry in list(staging.iterdir()):
        if described.get(entry.name) == hashlib.sha256(entry.read_bytes()).hexdigest():
            entry.replace(target / entry.name)
    outdated = _described(staging / _REPLACED).keys() - described.keys()
    for entry in list(target.iterdir()):
        if entry.name in outdated:
            entry.unlink()
    shutil.rmtree(staging, ignore_errors=True)


def _write_synced(file: IO[bytes], content: bytes) -> None:
    file.write(content)
    file.flush()
    os.fsync(file.fileno())


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Writers take turns. The lock is on the folder itself, so it leaves no file and dies with its process."""
    with ExitStack() as held:
        with suppress(OSError):  # some network file systems have no locks; the manifest's hashes remain
            handle = os.open(folder, os.O_RDONLY)
            held.callback(os.close, handle)
            lock_descriptor(handle)
        yield
