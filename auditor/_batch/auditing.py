"""One job, inside a worker process."""

import os
import traceback
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch

from auditor._adapters.loader_sources import BrokenLoader
from auditor._audit import run_audit
from auditor._batch.fingerprint import Fingerprinter, differences
from auditor._batch.job import BUG, Failure, Job, Work
from auditor._batch.loader_watch import watching_loader
from auditor._batch.piped import data_name
from auditor._devices import choose_device
from auditor._errors import AuditError, brief
from auditor._progress import Progress
from auditor._report import Report


def audit_job(work: Work, job: Job, slot: int, fingerprinter: Fingerprinter, progress: Progress) -> Report | Failure:
    with suppress(OSError):  # a cluster's machine may lack the folder; then only absolute paths work
        os.chdir(work.cwd)
    try:
        choose_device(work.settings.device)
    except AuditError as error:
        return Failure(str(error), ends_batch=True)
    try:
        take_gpu(work.settings.device, slot)
        return _audited(work, job, fingerprinter, progress)
    except AuditError as error:
        # A user's code keeps state, and so does CUDA after a failed kernel.
        tainted = bool(work.settings.loader) or torch.cuda.is_initialized()
        broken = any(isinstance(cause, BrokenLoader) for cause in (error, error.__context__))  # --no-text rewraps it
        return Failure(str(error), ends_batch=broken, tainted=tainted)
    except (Exception, SystemExit) as error:
        message = f"The audit crashed ({brief(error)}). This is a bug in the auditor, not a verdict."
        return Failure(message, BUG, traceback.format_exc(), tainted=True)


def take_gpu(device: str, slot: int) -> None:
    """Workers take the GPUs in turn, unless the user named one."""
    if device in ("auto", "cuda") and torch.cuda.is_available():
        torch.cuda.set_device(slot % torch.cuda.device_count())


def _audited(work: Work, job: Job, fingerprinter: Fingerprinter, progress: Progress) -> Report:
    _require_same_inputs(job, fingerprinter)
    with data_name(work.data, work.piped) as data, watching_loader(bool(work.settings.loader)) as read:
        report = run_audit(job.checkpoint, data, work.settings, progress, work.policy)
    with suppress(OSError):  # the loader may have moved elsewhere
        os.chdir(work.cwd)
    _require_same_inputs(job, fingerprinter)
    if any(report.run["data"][name] != sha256 for name, sha256 in work.data_hashes.items()):
        raise _not_the_same("data")
    known = {Path(name).expanduser().resolve() for name in (job.checkpoint, data)}
    loader_read = {
        _near(path, work.cwd): fingerprinter.file(path) for path in sorted(read) if path.resolve() not in known
    }
    batch = {"checkpoint": job.checkpoint, "fingerprint": job.fingerprint, "loader_read": loader_read}
    return replace(report, run=report.run | {"batch": batch})


def _near(path: Path, folder: str) -> str:
    """Relative, so that a copy of a project is checked against its own files and not the original's."""
    return os.path.relpath(path, folder) if path.drive == Path(folder).drive else str(path)


def _require_same_inputs(job: Job, fingerprinter: Fingerprinter) -> None:
    if differing := differences(job.fingerprint, fingerprinter.of(job.checkpoint)):
        raise _not_the_same(" and ".join(differing))


def _not_the_same(what: str) -> AuditError:
    return AuditError(
        f"The {what} changed after the batch began, or the worker sees another. Run the command again; "
        "a cluster's workers need the same auditor, and the same files at the same paths."
    )
