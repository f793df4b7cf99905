"""The batch's folder: a report folder for each checkpoint, `summary.parquet`, and `batch.json`, which lists them."""

import hashlib
import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from auditor._batch.job import BAD_INPUT, Fingerprint
from auditor._batch.model_files import stated
from auditor._render.short_names import short_names
from auditor._report.report import Report
from auditor._results.folder import BATCH_MANIFEST, MANIFEST, finish_interrupted, write_file
from auditor._results.folder import FORMAT as REPORT_FORMAT
from auditor._results.results import SCHEMAS, table
from auditor._util.errors import AuditError, brief

SUMMARY = "summary.parquet"
FORMAT, FORMAT_VERSION = "auditor-batch", 1
_LOCK = ".auditor-lock"
_ASIDE = ".auditor-partial-"
_LONGEST_NAME = 48  # at four bytes a character, a staging folder's name still fits in 255


@dataclass(frozen=True)
class Entry:
    """One checkpoint in `batch.json`. It has a report in `folder`, or an error."""

    checkpoint: str
    folder: str | None
    fingerprint: Fingerprint | None = None
    error: str | None = None
    exit_code: int = BAD_INPUT
    same_as: str | None = None  # the checkpoint that it is a copy of. It shares that one's folder, and is not counted


def _is_batch_folder(folder: Path) -> bool:
    return stated(folder / BATCH_MANIFEST).get("format") == FORMAT


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keeps other runs out. The lock dies with this process, which is the only one that writes here."""
    _refuse_foreign(folder)
    lock = FileLock(folder / _LOCK)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout as error:
        raise AuditError(f"Another batch is writing to {folder}. Wait for it, or name another --out folder.") from error
    except OSError as error:
        raise _unwritable(folder, error.strerror) from error
    try:
        if not os.access(folder, os.W_OK | os.X_OK):
            raise _unwritable(folder, "Permission denied")
        if not _is_batch_folder(folder):
            _write_index(folder, None)
        for abandoned in folder.glob(f"{_ASIDE}*"):
            _discard(abandoned)
        for place in folder.iterdir():  # a report that is resumed is not written again
            with suppress(OSError):
                finish_interrupted(place)
        yield
    finally:
        with suppress(OSError):  # a batch that came to nothing must not keep `auditor check` out of the folder
            if stated(folder / BATCH_MANIFEST).get("checkpoints", []) is None and not _has_results(folder):
                (folder / BATCH_MANIFEST).unlink()
        lock.release()


def _has_results(folder: Path) -> bool:
    return (folder / SUMMARY).exists() or bool(earlier_reports(folder))


def earlier_reports(folder: Path) -> dict[str, str]:
    """The folder of each checkpoint that has a report here, by the checkpoint's absolute path."""
    stamps = {place.name: _stamp(place) for place in sorted(folder.iterdir()) if not place.name.startswith(".")}
    return {os.path.abspath(stamp["checkpoint"]): name for name, stamp in stamps.items() if stamp}  # noqa: PTH100


def folder_names(checkpoints: Sequence[str], earlier: dict[str, str], occupied: Iterable[str] = ()) -> list[str]:
    """Distinct even where case is ignored. A checkpoint keeps the folder that it has, and never takes another's."""
    kept = [earlier.get(os.path.abspath(checkpoint)) for checkpoint in checkpoints]  # noqa: PTH100
    wanted = [_folder_name(name) for name in short_names(checkpoints)]
    claims = Counter(name.casefold() for own, name in zip(kept, wanted, strict=True) if not own)
    taken = {name.casefold() for name in (*earlier.values(), *occupied, BATCH_MANIFEST, SUMMARY, MANIFEST)}
    names = []
    for checkpoint, own, name in zip(checkpoints, kept, wanted, strict=True):
        free = name if claims[name.casefold()] == 1 else f"{name}-{_short_hash(checkpoint)}"
        while free.casefold() in taken:
            free = f"{name}-{_short_hash(checkpoint + free)}"
        names.append(own or free)
        taken.add(names[-1].casefold())
    return names


def write_results(folder: Path, entries: Sequence[Entry]) -> None:
    _refuse_foreign(folder)
    write_file(folder / SUMMARY, _combined(named_reports(folder, entries)))
    _write_index(folder, entries)


def read_entries(folder: Path) -> list[Entry]:
    try:
        index = json.loads((folder / BATCH_MANIFEST).read_bytes())
        if index["format_version"] > FORMAT_VERSION:
            raise _newer(folder, index["format_version"])
        if index["checkpoints"] is None:
            raise AuditError(f"The batch in {folder} has not finished. Run its command again, and it resumes.")
        known = [field.name for field in fields(Entry)]
        return [Entry(**{key: entry[key] for key in known if key in entry}) for entry in index["checkpoints"]]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise AuditError(f"{folder / BATCH_MANIFEST} is damaged ({brief(error)}). Run the batch again.") from error


def named_reports(folder: Path, entries: Iterable[Entry]) -> Iterator[tuple[str, Report | str]]:
    """One at a time, so that memory does not grow with the batch."""
    for entry in entries:
        if not entry.same_as:
            yield entry.checkpoint, report_of(folder, entry)


def report_of(folder: Path, entry: Entry) -> Report | str:
    if entry.folder is None:
        return str(entry.error)
    try:
        report = Report.load(folder / entry.folder)
    except AuditError as error:
        return str(error)
    if (report.run.get("batch") or {}).get("fingerprint") != entry.fingerprint:
        return f"{folder / entry.folder} was replaced after this batch ended. Run the batch again."
    return report


def _combined(reports: Iterable[tuple[str, Report | str]]) -> bytes:
    schema = SCHEMAS["summary"].insert(0, pa.field("checkpoint", pa.string()))
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, schema, compression="zstd") as writer:
        for name, report in reports:
            if isinstance(report, str):
                rows = table("summary", [{"required": True, "verdict": "error", "reason": _storable(report)}])
            else:
                rows = report.summary
            writer.write_table(rows.add_column(0, "checkpoint", pa.array([_storable(name)] * len(rows), pa.string())))
    return bytes(sink.getvalue())


def _storable(text: str) -> str:
    """A file's name need not be UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def _write_index(folder: Path, entries: Sequence[Entry] | None) -> None:
    listed = None if entries is None else [asdict(entry) for entry in entries]
    index = {"format": FORMAT, "format_version": FORMAT_VERSION, "checkpoints": listed}
    write_file(folder / BATCH_MANIFEST, json.dumps(index, indent=2).encode() + b"\n")


def _refuse_foreign(folder: Path) -> None:
    try:
        if folder.exists() and not folder.is_dir():
            raise AuditError(f"{folder} is a file, not a folder. Name another folder with --out.")
        if stated(folder / MANIFEST).get("format") == REPORT_FORMAT:
            raise AuditError(f"{folder} holds the report of `auditor check`. Name another folder with --out.")
        present = [folder / name for name in (BATCH_MANIFEST, SUMMARY) if (folder / name).exists()]
    except OSError as error:
        raise _unwritable(folder, error.strerror) from error
    if present and not _is_batch_folder(folder):
        raise AuditError(
            f"{present[0]} is not part of a batch, so it will not be replaced. "
            "Move it, or name another folder with --out."
        )
    if (version := stated(folder / BATCH_MANIFEST).get("format_version", 1)) != FORMAT_VERSION:
        raise _newer(folder, version)


def _newer(folder: Path, version: object) -> AuditError:
    return AuditError(
        f"{folder} has batch format version {version}, and this auditor reads up to version {FORMAT_VERSION}. "
        "Upgrade the auditor."
    )


def _unwritable(folder: Path, why: str | None) -> AuditError:
    return AuditError(f"Cannot write the batch to {folder}: {why}. Fix that, or name another --out folder.")


def _stamp(place: Path) -> dict[str, Any]:
    return dict(stated(place / MANIFEST).get("batch") or {})


def _folder_name(short_name: str) -> str:
    # Without its ending, so that a glob for checkpoints never matches a report.
    stem = re.sub(r"(\.(pt|pth|bin|safetensors|ckpt|tar|pkl))+$", "", short_name, flags=re.IGNORECASE)
    name = re.sub(r"[^\w.=+-]", "_", "--".join(Path(stem).parts))[-_LONGEST_NAME:]
    return name.strip(".-") or "model"


def _short_hash(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:8]


def _discard(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
