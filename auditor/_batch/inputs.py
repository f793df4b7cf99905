"""Refuses once, before any work, what would fail for every checkpoint."""

import os
import sys
import uuid
from contextlib import nullcontext
from pathlib import Path

from auditor._batch.job import Work
from auditor._batch.piped import data_name
from auditor._config.heatmap_names import named_files
from auditor._config.settings import Settings
from auditor._data.heatmaps import sha256_of_all
from auditor._data.records.columns import UnclearColumns
from auditor._engine.request import Request
from auditor._engine.sources import SourceReader
from auditor._models.user.loader_sources import parse_loader
from auditor._report.no_text import text_withheld
from auditor._util.errors import AuditError
from auditor._util.paths import path_of


def checked_work(data: str, out: Path, request: Request) -> Work:
    settings = request.settings
    if any(map(_is_pipe, named_files(settings.attributions).values())):
        raise AuditError("A batch reads --attributions for each checkpoint, so it cannot be a pipe. Name a file.")
    if settings.loader:
        parse_loader(settings.loader)
    piped = _drained(data) if _is_pipe(data) else None
    with text_withheld() if settings.no_text else nullcontext(), data_name(data, piped) as name:
        hashes = _checked_hashes(SourceReader(name, request), settings)
    return Work(
        uuid.uuid4().hex,
        str(Path.cwd()),
        str(out.resolve()),
        name,
        piped,
        hashes,
        settings,
        request.policy,
        request.registry.plugins,
    )


def _checked_hashes(reader: SourceReader, settings: Settings) -> dict[str, str | None]:
    try:
        sources = reader.read(reader.likely_given)
    except UnclearColumns:
        if not settings.loader or settings.attributions:
            raise
        # The columns that a loader's model reads may settle it, and only a worker runs the loader.
        return {"sha256": reader.table.sha256, "attributions_sha256": None, "variables_sha256": None}
    dataset = sources.dataset
    if not sources.first_page.records:
        raise AuditError(
            f"{dataset.name} has no {dataset.kind}. If the wrong column was read, name another with --text-field."
        )
    hashes = {"sha256": dataset.sha256, "attributions_sha256": sha256_of_all(sources.heatmaps)}
    return hashes | {"variables_sha256": dataset.variables_sha256}


def _is_pipe(name: str) -> bool:
    """Or anything else that only this process can read."""
    path = path_of(name)
    own = name == "-" or name == "/dev/stdin" or name.startswith(("/dev/fd/", "/proc/self/"))
    return own or (os.path.exists(path) and path.is_fifo())  # noqa: PTH110 - Path.exists raises on a long name


def _drained(data: str) -> bytes:
    if data != "-":
        try:
            return path_of(data).read_bytes()
        except OSError as error:
            raise AuditError(f"Cannot read {data}: {error.strerror}. Check the path.") from error
    if sys.stdin is None or sys.stdin.isatty():
        raise AuditError("--data - reads standard input, and nothing is piped in. Pipe the data, or name a file.")
    return sys.stdin.buffer.read()
