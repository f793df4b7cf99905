"""An audit's results: tables and a description of the run, saved as Parquet and JSON."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from auditor._results.destinations import check_folder, is_same, path_of
from auditor._results.folder import BATCH_MANIFEST, FORMAT, MANIFEST, read_file, write_folder
from auditor._results.judge import EXIT_CODES, overall_verdict
from auditor._util.access import PRIVATE, Access, access_to
from auditor._util.errors import AuditError, brief

FORMAT_VERSION = 1

_TEXT, _WHOLE, _REAL, _FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()
SCHEMAS = {
    "summary": pa.schema(
        {"check": _TEXT, "method": _TEXT, "measure": _TEXT, "value": _REAL, "low": _REAL, "high": _REAL}
        | {"threshold": _REAL, "n": _WHOLE, "required": _FLAG, "verdict": _TEXT, "reason": _TEXT}
    ),
    "examples": pa.schema(
        {"row": _WHOLE, "id": _TEXT, "key": _TEXT, "text": _TEXT, "pair": _TEXT, "label": _TEXT}
        | {"prediction": _TEXT, "probability": _REAL, "units": _WHOLE, "truncated": _FLAG, "skipped": _TEXT}
        | {"copies": _WHOLE, "target_start": _WHOLE, "target_end": _WHOLE}
    ),
    "measurements": pa.schema(
        {"row": _WHOLE, "check": _TEXT, "method": _TEXT, "measure": _TEXT, "value": _REAL, "reason": _TEXT}
    ),
    "attributions": pa.schema(
        {"row": _WHOLE, "method": _TEXT, "unit": _WHOLE, "text": _TEXT, "segment": _WHOLE}
        | {"start": _WHOLE, "end": _WHOLE, "score": _REAL, "spread": _REAL}
    ),
    "curves": pa.schema({"row": _WHOLE, "check": _TEXT, "method": _TEXT, "series": _TEXT, "x": _REAL, "y": _REAL}),
}
PREDICTIONS = pa.schema(
    {"row": _WHOLE, "label": _TEXT, "n": _WHOLE, "prediction": _TEXT, "probability": _REAL, "spread": _REAL}
    | {"question": _WHOLE, "score": _REAL}
)
_TABLES = (*SCHEMAS, "heads", "predictions")
_RUN_KEYS = (
    *("verdict", "time", "model", "data", "settings", "used", "policy", "baseline", "design", "sample"),
    *("warnings", "notes", "heads", "versions", "stages"),
)


def table(name: str, rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    return pa.Table.from_pylist(list(rows), schema=SCHEMAS[name])


def check_destination(path: str | os.PathLike[str], baseline: str | None = None, inputs: Sequence[Path] = ()) -> None:
    if baseline and is_same(path_of(baseline), path_of(path)):
        # Otherwise a release that fails would pass on the second try, against itself.
        raise AuditError(f"The report would replace its own baseline, {baseline}. Name another folder with --out.")
    check_folder(path_of(path), [MANIFEST, *(f"{name}.parquet" for name in _TABLES)], inputs)


@dataclass(frozen=True, repr=False)
class Report:
    """The result of one audit. The tables are `pyarrow.Table`s; `run` is the content of run.json."""

    summary: pa.Table
    examples: pa.Table
    measurements: pa.Table
    attributions: pa.Table
    curves: pa.Table
    run: dict[str, Any]
    heads: pa.Table | None = None  # only with `heads=True`
    predictions: pa.Table | None = None  # only if a check compared the model's predictions with labels
    # Who could read the data, or the folder that this was loaded from, and what the audit read. Neither is saved.
    _access: Access = field(default=PRIVATE, compare=False)
    _inputs: tuple[Path, ...] = field(default=(), compare=False)

    @property
    def verdict(self) -> str:
        """ "pass", "fail" or "inconclusive"."""
        return str(self.run["verdict"])

    @property
    def exit_code(self) -> int:
        """The status that `auditor check` ends with."""
        if self.verdict == "inconclusive" and self.run["policy"]["inconclusive"] == "warn":
            return 0
        return EXIT_CODES[self.verdict]

    def __repr__(self) -> str:
        required = ", ".join(self.run["policy"]["require"])
        return f"<Report: {self.verdict} for {required} on {self.run['sample']['audited']} examples>"

    def _repr_html_(self) -> str:
        # By name, because renderings are built on reports and not the other way round.
        return str(import_module("auditor._render.html").notebook_html(self))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the report folder, replacing an earlier report there and nothing else."""
        tables = {name: getattr(self, name) for name in _TABLES}
        files = {f"{name}.parquet": _parquet(content) for name, content in tables.items() if content is not None}
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, **self.run, "files": hashes}
        files[MANIFEST] = json.dumps(manifest, indent=2, allow_nan=False).encode() + b"\n"
        check_folder(path_of(path), list(files), self._inputs)
        write_folder(path_of(path), files, self._access)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Report":
        """Opens a folder written by `save` or by `auditor check`."""
        folder = path_of(path)
        try:
            if not folder.is_dir():
                raise AuditError(f"There is no report folder {folder}. Name a folder that `auditor check` wrote.")
            if (folder / BATCH_MANIFEST).exists():
                raise AuditError(f"{folder} holds the reports of many checkpoints. Name the folder of one of them.")
            while True:
                version = _version_of(folder / MANIFEST)
                try:
                    return _described_by(json.loads((folder / MANIFEST).read_bytes()), folder)
                except ValueError:
                    if version == _version_of(folder / MANIFEST):  # else another run has just replaced the report
                        raise
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise AuditError(
                f"{folder} is not a whole auditor report ({brief(error)}). "
                "Name a folder that `auditor check` wrote, or run the audit again."
            ) from error


def _version_of(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns


def _described_by(run: dict[str, Any], folder: Path) -> Report:
    if run["format"] != FORMAT:
        raise ValueError(f"its format is {run['format']!r}")
    if run["format_version"] > FORMAT_VERSION:
        raise AuditError(
            f"{folder} has report format version {run['format_version']}, and this auditor reads "
            f"up to version {FORMAT_VERSION}. Upgrade the auditor."
        )
    if missing := [key for key in _RUN_KEYS if key not in run]:
        raise ValueError(f"{MANIFEST} lacks {', '.join(missing)}")
    hashes = run.pop("files")
    files = {name: file for name in _TABLES if (file := f"{name}.parquet") in hashes or name in SCHEMAS}
    tables = {name: _from_parquet(read_file(folder, file, hashes[file])) for name, file in files.items()}
    if run["verdict"] != overall_verdict(tables["summary"].to_pylist()):
        raise ValueError(f"the verdict in {MANIFEST} is not that of summary.parquet")
    return Report(**tables, run=run, _access=access_to([folder / "examples.parquet"]))


def _parquet(content: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(content, sink, compression="zstd")
    return bytes(sink.getvalue())


def _from_parquet(content: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(content)).read()
