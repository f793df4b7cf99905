"""Refuses once, before any work, what would fail for every checkpoint."""

import os
import sys
import uuid
from contextlib import nullcontext
from pathlib import Path

from auditor._batch.job import Work
from auditor._batch.piped import data_name
from auditor._engine.request import Request
from auditor._engine.sources import read_sources
from auditor._models.user.loader_sources import parse_loader
from auditor._report.no_text import text_withheld
from auditor._util.errors import AuditError
from auditor._util.paths import path_of


def checked_work(data: str, out: Path, request: Request) -> Work:
    settings = request.settings
    if settings.attributions and _is_pipe(settings.attributions):
        raise AuditError("A batch reads --attributions for each checkpoint, so it cannot be a pipe. Name a file.")
    if settings.loader:
        parse_loader(settings.loader)
    piped = _drained(data) if _is_pipe(data) else None
    with text_withheld() if settings.no_text else nullcontext(), data_name(data, piped) as name:
        sources = read_sources(name, request)
    dataset = sources.dataset
    if not sources.first_page.records:
        raise AuditError(
            f"{dataset.name} has no {dataset.kind}. If the wrong column was read, name another with --text-field."
        )
    hashes = {"sha256": dataset.sha256, "attributions_sha256": sources.heatmaps.sha256 if sources.heatmaps else None}
    hashes["variables_sha256"] = dataset.variables_sha256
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
