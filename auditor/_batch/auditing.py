"""One step of a job, inside a worker process: first the model's identity, then its audit if that is needed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace

import torch

from auditor._batch.fingerprint import Fingerprinter, differences, hashed
from auditor._batch.fresh_modules import forgetting_own_modules
from auditor._batch.identity import identity_of, model_changes
from auditor._batch.job import BUG, Audited, Failure, Identified, Job, Outcome, Step, Unchanged, Work
from auditor._batch.piped import data_name
from auditor._batch.software import software, software_changes
from auditor._core.devices import choose_device
from auditor._engine.audit import run_audit
from auditor._engine.request import Request, registry_for
from auditor._models.user.loader_sources import BrokenLoader
from auditor._report.no_text import text_withheld
from auditor._util.errors import AuditError, kind_and_place, traceback_without_messages
from auditor._util.progress import Progress


def take_step(
    work: Work, step: Step, slot: int, fingerprinter: Fingerprinter, progress: Progress
) -> Identified | Outcome:
    try:
        choose_device(work.settings.device)
    except AuditError as error:
        return Failure(str(error), ends_batch=True)
    try:
        take_gpu(work.settings.device, slot)
        if isinstance(step, Job):
            return _identified(work, step, fingerprinter)
        return _audited(work, step, fingerprinter, progress)
    except AuditError as error:
        # A user's code keeps state, and so does CUDA after a failed kernel.
        tainted = work.runs_own_code or torch.cuda.is_initialized()
        broken = any(isinstance(cause, BrokenLoader) for cause in (error, error.__context__))  # --no-text rewraps it
        return Failure(str(error), ends_batch=broken, tainted=tainted)
    except BaseException as error:  # Python itself would print its words
        message = f"The audit crashed ({kind_and_place(error)}). This is a bug in the auditor, not a verdict."
        return Failure(message, BUG, traceback_without_messages(error), tainted=True)


def take_gpu(device: str, slot: int) -> None:
    """Workers take the GPUs in turn, unless the user named one."""
    if device in ("auto", "cuda") and torch.cuda.is_available():
        torch.cuda.set_device(slot % torch.cuda.device_count())


def _identified(work: Work, job: Job, fingerprinter: Fingerprinter) -> Identified | Unchanged:
    with _loading(work, job, fingerprinter) as data, text_withheld() if work.settings.no_text else nullcontext():
        identity = identity_of(job.checkpoint, data, _request(work))
    if job.earlier is None:
        return Identified(job, identity, [])
    changed = software_changes(job.earlier) or model_changes(job.earlier, identity)
    return Identified(job, identity, changed) if changed else Unchanged()


def _audited(work: Work, step: Identified, fingerprinter: Fingerprinter, progress: Progress) -> Audited:
    job = step.job
    with _loading(work, job, fingerprinter) as data:
        report = run_audit(job.checkpoint, data, replace(_request(work), whole_accuracy=True), progress)
    if any(report.run["data"][name] != sha256 for name, sha256 in work.data_hashes.items()):
        raise _not_the_same("data")
    # The audit loaded the model again. If that gave other weights, no later load matches these and the outputs too.
    audited = {name: report.run["model"].get(name) for name in step.identity["model"]}
    identity = step.identity | {"model": audited} | software()
    fingerprint = job.fingerprint | {"identity": hashed(identity)}
    batch = {"checkpoint": job.checkpoint, "fingerprint": fingerprint, "identity": identity}
    return Audited(replace(report, run=report.run | {"batch": batch}), step.changed)


def _request(work: Work) -> Request:
    """Plug-ins are code, so each process imports them for itself."""
    registry = registry_for(work.settings, list(work.plugins))
    if registry.plugins != work.plugins:
        raise _not_the_same("plug-ins' code")
    return Request(work.settings, work.policy, registry)


@contextmanager
def _loading(work: Work, job: Job, fingerprinter: Fingerprinter) -> Iterator[str]:
    """Encloses one load of the model, and gives the data's name."""
    _require_same_inputs(work, job, fingerprinter)
    with data_name(work.data, work.piped) as data, forgetting_own_modules() if work.runs_own_code else nullcontext():
        yield data
    _require_same_inputs(work, job, fingerprinter)


def _require_same_inputs(work: Work, job: Job, fingerprinter: Fingerprinter) -> None:
    # A loader may have moved elsewhere. A cluster's machine may lack the folder; then only absolute paths work.
    with suppress(OSError):
        os.chdir(work.cwd)
    if differing := differences(job.fingerprint, fingerprinter.of(job.checkpoint)):
        raise _not_the_same(" and ".join(differing))


def _not_the_same(what: str) -> AuditError:
    return AuditError(
        f"The {what} changed after the batch began, or the worker sees another. Run the command again; "
        "a cluster's workers need the same auditor, and the same files at the same paths."
    )
