"""The public `Report`, and its folder of Parquet and JSON."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError

from auditor._report.metrics import flat_metrics
from auditor._results.destinations import check_folder, is_same
from auditor._results.folder import BATCH_MANIFEST, FORMAT, MANIFEST, read_file, write_folder
from auditor._results.results import EXTRAS, SCHEMAS, Results
from auditor._results.run import FORMAT_VERSION
from auditor._results.statements import CITATIONS, DOCUMENTS, STATEMENTS
from auditor._util.access import PRIVATE, Access, access_to
from auditor._util.errors import AuditError, brief
from auditor._util.paths import path_of

_USUAL_TABLES = (
    *SCHEMAS,
    "heads",
    "predictions",
    "slices",
    "witnesses",
    "invariance",
    EXTRAS,
    "witness_attributions",
    STATEMENTS,
    DOCUMENTS,
    CITATIONS,
)


def check_destination(path: str | os.PathLike[str], baseline: str | None = None, inputs: Sequence[Path] = ()) -> None:
    if baseline and is_same(path_of(baseline), path_of(path)):
        # Otherwise a release that fails would pass on the second try, against itself.
        raise AuditError(f"The report would replace its own baseline, {baseline}. Name another folder with --out.")
    check_folder(path_of(path), [MANIFEST, *(f"{name}.parquet" for name in _USUAL_TABLES)], inputs)


@dataclass(frozen=True, repr=False)
class Report(Results):
    """The result of one audit. The tables are `pyarrow.Table`s; `run` is the content of run.json."""

    # Who could read the data, or the folder that this was loaded from, and what the audit read. Neither is saved.
    _access: Access = field(default=PRIVATE, compare=False)
    _inputs: tuple[Path, ...] = field(default=(), compare=False)

    def __repr__(self) -> str:
        required = ", ".join(self.info.policy.require)
        return f"<Report: {self.verdict} for {required} on {self.info.sample.audited} examples>"

    def _repr_html_(self) -> str:
        from auditor._render.formats.html import notebook_html  # imports jinja2, which is slow

        return notebook_html(self)

    @property
    def metrics(self) -> dict[str, float]:
        """Every figure, by keys such as "shap/erasure.win_hiding", for an experiment tracker."""
        return flat_metrics(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the report folder, replacing an earlier report there and nothing else."""
        tables = {name: getattr(self, name) for name in SCHEMAS} | dict(self.further_tables)
        files = {f"{name}.parquet": _parquet(content) for name, content in tables.items()}
        manifest = self.run | {"files": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}}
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
        except (OSError, ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
            raise AuditError(
                f"{folder} is not a whole auditor report ({_fault(error)}). "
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
    hashes = run.pop("files")
    stored = (file for file in hashes if file.endswith(".parquet") and Path(file).name == file)
    tables = {file.removesuffix(".parquet"): _from_parquet(read_file(folder, file, hashes[file])) for file in stored}
    usual = {name: tables.pop(name) for name in SCHEMAS}
    report = Report(**usual, run=run, further_tables=tables, _access=access_to([folder / "examples.parquet"]))
    try:
        verdict = report.verdict
    except AuditError as error:
        raise ValueError(f"in {MANIFEST}: {error}") from error
    if verdict != report.judged.verdict:
        raise ValueError(f"the verdict in {MANIFEST} is not that of summary.parquet")
    return report


def _fault(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"in {MANIFEST}, {'.'.join(map(str, first['loc'])) or 'the whole'}: {first['msg']}"
    return f"{MANIFEST} lacks {error}" if isinstance(error, KeyError) else brief(error)


def _parquet(content: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(content, sink, compression="zstd")
    return bytes(sink.getvalue())


def _from_parquet(content: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(content)).read()
