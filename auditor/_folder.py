"""Puts a report's files in place so that a crash leaves the old set or the new one."""

import ctypes
import json
import os
import shutil
import sys
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from auditor._errors import AuditError

MANIFEST = "run.json"
FORMAT = "auditor-report"
_STAGING = ".auditor-partial-"


def check_writable(folder: Path, names: list[str]) -> None:
    """Refuses now, rather than after the work, a folder that a report cannot go into."""
    try:
        _own_files(folder, names)
        nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    except OSError as error:
        raise _unwritable(folder, error.strerror) from error
    if not nearest.is_dir():
        raise AuditError(f"{nearest} is a file, not a folder. Name another folder with --out.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise _unwritable(folder, "Permission denied")


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """`files` includes the manifest, whose "files" entry names the rest. Other files there are kept."""
    check_writable(folder, list(files))
    target = folder.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with _locked(target.parent):
            own = _own_files(target, list(files))
            for place in (target.parent, target):
                _remove_abandoned(place, target.name)
            if _can_swap(target):
                _swap_in(target, files, own)
            else:
                _write_in_place(target, files, own)
    except OSError as error:
        raise _unwritable(folder, error.strerror) from error


def check_file_writable(path: Path) -> None:
    try:
        nearest = next(place for place in (path, *path.resolve().parents) if place.exists())
    except OSError as error:
        raise AuditError(f"Cannot write {path}: {error.strerror}. Name another file.") from error
    if nearest.is_dir() == (nearest == path):
        raise AuditError(
            f"Cannot write {path}: {nearest} is a {'folder' if nearest == path else 'file'}. Name another file."
        )
    if not os.access(nearest, os.W_OK):
        raise AuditError(f"Cannot write {path}: Permission denied. Name another file.")


def write_file(path: Path, content: bytes) -> None:
    """One file, whole or not at all."""
    aside = path.with_name(f"{_STAGING}{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _write_synced(aside, content)
        aside.replace(path)
    except OSError as error:
        raise AuditError(f"Cannot write {path}: {error.strerror}. Free some space or name another file.") from error
    finally:
        with suppress(OSError):
            aside.unlink()


def _unwritable(folder: Path, why: str | None) -> AuditError:
    return AuditError(f"Cannot write the report to {folder}: {why}. Fix that, or name another --out folder.")


def _own_files(folder: Path, names: list[str]) -> set[str]:
    """The files of the report already there."""
    own: set[str] = set()
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] == FORMAT:
            own = {MANIFEST, *manifest["files"]}
    for name in names:
        if name not in own and (folder / name).exists():
            raise AuditError(
                f"{folder / name} is not part of an auditor report, so it will not be replaced. "
                "Move it, or name another folder with --out."
            )
    return own


def _can_swap(target: Path) -> bool:
    """Renaming a mount point fails; renaming a working directory or a tree pulls it from under its users."""
    if not target.exists():
        return True
    if os.path.ismount(target) or target == Path.cwd() or not os.access(target.parent, os.W_OK):
        return False
    return not any(entry.is_dir() for entry in target.iterdir())


def _swap_in(target: Path, files: Mapping[str, bytes], own: set[str]) -> None:
    with _staged(target.parent, target.name, files) as staging:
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


def _write_in_place(target: Path, files: Mapping[str, bytes], own: set[str]) -> None:
    # Not one atomic step, but the manifest's hashes let a reader detect a mixed set.
    with _staged(target, target.name, files) as staging:
        for name in sorted(files, key=lambda name: name != MANIFEST):
            (staging / name).replace(target / name)
    for entry in target.iterdir():
        if entry.name in own and entry.name not in files:
            entry.unlink()


@contextmanager
def _staged(parent: Path, name: str, files: Mapping[str, bytes]) -> Iterator[Path]:
    staging = parent / f"{_STAGING}{name}"
    staging.mkdir()
    try:
        for file_name, content in files.items():
            _write_synced(staging / file_name, content)
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _remove_abandoned(parent: Path, name: str) -> None:
    shutil.rmtree(parent / f"{_STAGING}{name}", ignore_errors=True)


def _write_synced(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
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
    if sys.platform == "win32":
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems have no locks; the manifest's hashes remain
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)
