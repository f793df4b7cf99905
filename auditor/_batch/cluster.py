"""Runs jobs on a Dask cluster. Each of a Dask worker's threads drives a worker process, so a crash stays inside it."""

import logging
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from auditor._batch.job import BUG, Failure, Job, Outcome, Work
from auditor._batch.local import Event
from auditor._batch.worker import Worker, WorkerDied
from auditor._util.errors import AuditError, brief, kind_and_place

RETRIES = 2  # after a worker process dies. Dask itself moves the jobs of a Dask worker that is lost.


def require_dask() -> Any:
    try:
        import distributed
    except ImportError as error:
        raise AuditError(
            "--scheduler needs Dask. Install the auditor with its `cluster` extra: pip install '.[cluster]'."
        ) from error
    return distributed


@contextmanager
def connected(address: str) -> Iterator[Any]:
    distributed = require_dask()
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # what matters becomes an error here
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise AuditError(
            f"No Dask scheduler answers at {address} ({brief(error)}). "
            "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
        ) from error
    try:
        yield client
    finally:
        with suppress(OSError):
            client.close(timeout=5)


def run_on_cluster(
    client: Any, work: Work, jobs: Sequence[Job], say: Callable[[str], None]
) -> Generator[Event, None, None]:
    distributed = require_dask()
    if not client.nthreads():
        say("The cluster has no workers yet. Waiting for one.")
    # A task rather than scattered data, since Dask can make it again if its worker is lost.
    shared = client.submit(_same, work, key=f"auditor-work-{work.id}")
    pending = {}
    for number, job in enumerate(jobs):
        key = f"audit-{work.id}-{number}"
        pending[client.submit(_audit, shared, job, key=key, retries=RETRIES, priority=-number)] = job
    try:
        for future in distributed.as_completed(pending, loop=client.loop):
            yield pending.pop(future), _outcome(future)
            future.release()
    finally:
        if client.status == "running":
            with suppress(Exception):  # a worker process that is not told ends by itself
                client.cancel(list(pending))
                client.sync(client._run, _release, work.id, on_error="ignore", callback_timeout=5)


def _outcome(future: Any) -> Outcome:
    distributed = require_dask()
    try:
        outcome: Outcome = future.result()
    except WorkerDied as death:
        return Failure(f"{death} It was tried {RETRIES + 1} times.", BUG)
    except distributed.KilledWorker:
        return Failure("Every Dask worker that took this checkpoint was lost. See the cluster's logs.", BUG)
    except (CancelledError, OSError) as error:
        raise AuditError(
            f"The cluster dropped the batch ({brief(error)}). Check the scheduler; the same command then resumes."
        ) from error
    except Exception as error:  # the audit's own errors come back as values, so the cluster could not start it
        raise AuditError(
            f"The cluster cannot run an audit ({kind_and_place(error)}). "
            "Install this version of the auditor for the scheduler and for every worker.",
            quote=brief(error),
        ) from error
    return outcome


# What follows runs on the cluster.

_workers: dict[int, tuple[int, Worker]] = {}  # by thread: its slot and its worker
_lock = threading.Lock()


def _same(work: Work) -> Work:
    return work


def _audit(work: Work, job: Job) -> Outcome:
    with _lock:
        slot, worker = _workers.get(threading.get_ident(), (len(_workers), None))
        if worker is None or worker.work.id != work.id:  # another batch may have other code under the same names
            if worker:
                worker.close()
            worker = Worker(work, slot, require_dask().get_worker().state.nthreads)
            _workers[threading.get_ident()] = slot, worker
    return worker.run(job)


def _release(batch: str) -> None:
    with _lock:
        for _, worker in _workers.values():
            if worker.work.id == batch:
                worker.close()
