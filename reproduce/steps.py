"""Finds a data set's files, and skips the work that an earlier run finished on the same inputs."""

import hashlib
import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from auditor import AuditError, Report
from auditor._config.settings import Settings
from auditor._engine.audit import run_audit
from auditor._engine.request import Request
from auditor._results.folder import MANIFEST, write_file
from auditor._util.progress import Progress
from auditor._util.version import __version__


def data_file(folder: Path, name: str, split: str) -> Path:
    for ending in (".jsonl", ".jsonl.gz"):
        if (path := folder / name / f"{split}{ending}").is_file():
            return path
    raise AuditError(
        f"There is no {folder / name / split}.jsonl or .jsonl.gz. "
        "Name the folder that holds the data sets, or choose among them with --sets."
    )


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _finished(product: Path, inputs: Mapping[str, Any]) -> dict[str, Any] | None:
    """What `once` returned, if the file `product` is the one that it made from these inputs."""
    try:
        stamp = json.loads(_stamp(product).read_bytes())
        current = stamp["inputs"] == _described(inputs) and stamp["sha256"] == sha256(product)
        return stamp["result"] if current else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def once(
    product: Path, inputs: Mapping[str, Any], make: Callable[[], dict[str, Any]], again: bool = False
) -> dict[str, Any]:
    """`make` writes `product`. The stamp is written after it, so a step that was stopped runs again."""
    if again or (result := _finished(product, inputs)) is None:
        began = time.process_time()
        result = make() | {"cpu_seconds": round(time.process_time() - began, 1)}
        stamp = {"inputs": _described(inputs), "sha256": sha256(product), "result": result}
        write_file(_stamp(product), json.dumps(stamp, indent=2).encode())
    return result


def audited_once(
    checkpoint: Path, data: Path, folder: Path, settings: dict[str, Any], device: str, progress: Progress
) -> Report:
    def make() -> dict[str, Any]:
        request = Request.of(Settings.of(settings | {"device": device}), None)
        # The papers' weakest models are part of the comparison, and they were loaded rightly.
        policy = request.policy.model_copy(update={"accept_weak_model": True})
        run_audit(checkpoint, data, replace(request, policy=policy), progress).save(folder)
        return {}

    inputs = settings | {"model": sha256(checkpoint), "test": sha256(data)}
    once(folder / MANIFEST, inputs, make)
    with suppress(AuditError):  # one of its tables may have been lost since
        return Report.load(folder)
    once(folder / MANIFEST, inputs, make, again=True)
    return Report.load(folder)


def source_identity(embeddings: str | None) -> str | None:
    return sha256(Path(embeddings)) if embeddings and Path(embeddings).is_file() else embeddings


def _stamp(product: Path) -> Path:
    return product.with_name(f"{product.name}.done")


def _described(inputs: Mapping[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps({**inputs, "auditor": __version__}))
