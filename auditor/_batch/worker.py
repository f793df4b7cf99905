"""A process that audits one checkpoint after another, so that torch is imported once, and that may die."""

import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from auditor._batch.job import BUG, Copy, Failure, Identified, Identity, Job, Outcome, Step, Unchanged, Work
from auditor._batch.process import ProcessGroup
from auditor._batch.serving import GREETING

# Ctrl-C is the parent's to handle.
_START = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop()); "
    "from auditor._batch.serving import serve; serve()"
)
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class WorkerDied(Exception):
    """The message is fit for an error row."""


class _OutOfTime(Exception):
    pass


def thread_share(processes: int) -> dict[str, str]:
    """The variables that give a process its share of the cores. A count that the user set stands."""
    if processes == 1 or any(os.environ.get(name) for name in _THREAD_VARIABLES[:2]):
        return {}
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return dict.fromkeys(_THREAD_VARIABLES, str(max(1, cores // processes)))


class Worker:
    """Starts its process when there is a job for it, and again after a death."""

    def __init__(self, work: Work, slot: int, processes: int) -> None:
        self.work, self._slot = work, slot
        self._environment = thread_share(processes) | dict(os.environ)
        self._process: ProcessGroup | None = None
        self._closed = False
        self._seconds = 0.0  # that the present job has taken

    def run(
        self,
        job: Job,
        on_progress: Callable[[float], None] = lambda share: None,
        original_of: Callable[[str, Identity], str] = lambda checkpoint, identity: checkpoint,
    ) -> Outcome:
        """`original_of` is told of each model that has been loaded, and names the checkpoint to audit for it."""
        self._seconds = 0.0
        answer: Step | Outcome = job
        while isinstance(answer, Job | Identified):
            try:
                answer = self._take(answer, on_progress)
            except _OutOfTime:
                return Failure(
                    f"{job.checkpoint} had not finished after --timeout {self.work.timeout:g} s, so its process was "
                    "ended. If it is slow and does not hang, raise --timeout.",
                    BUG,
                )
            if isinstance(answer, Unchanged) and job.earlier:
                original_of(job.checkpoint, job.earlier)
            elif isinstance(answer, Identified):
                original = original_of(job.checkpoint, answer.identity)
                answer = answer if original == job.checkpoint else Copy(original)
        return answer

    def close(self) -> None:
        """Safe to call while another thread is in `run`."""
        self._closed = True
        if process := self._process:
            process.end()

    def _take(self, step: Step, on_progress: Callable[[float], None]) -> Identified | Outcome:
        if self._process and self._process.leader.poll() is not None:
            self._stop()
        used, seconds = self._process is not None, self._seconds
        answer = self._exchange(step, on_progress)
        if isinstance(answer, Failure) and answer.tainted and (used or answer.exit_code == BUG):
            self._stop()
            if used:  # an earlier load must never be the cause of this one's error
                self._seconds = seconds
                return self._take(step, on_progress)
        return answer

    def _exchange(self, step: Step, on_progress: Callable[[float], None]) -> Identified | Outcome:
        orders: list[object] = [step] if self._process else [(self.work, self._slot), step]
        group = self._process or self._start()
        process = group.leader
        assert process.stdin and process.stdout
        try:
            for order in orders:
                process.stdin.write(pickle.dumps(order))
            process.stdin.flush()
            pickle.load(process.stdout)  # it has finished its imports, and begins
            with self._timed(group):
                while isinstance(answer := pickle.load(process.stdout), float):
                    on_progress(answer)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=5)
            self._stop()
            if self.work.timeout is not None and self._seconds >= self.work.timeout:
                raise _OutOfTime from error
            raise WorkerDied(_cause_of_death(process.returncode)) from error
        assert isinstance(answer, Identified | Outcome)
        return answer

    @contextmanager
    def _timed(self, group: ProcessGroup) -> Iterator[None]:
        if self.work.timeout is None:
            yield
            return
        began = time.monotonic()
        timer = threading.Timer(min(self.work.timeout - self._seconds, threading.TIMEOUT_MAX), group.end)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            self._seconds += time.monotonic() - began

    def _start(self) -> ProcessGroup:
        path = json.dumps([os.path.abspath(entry) for entry in sys.path])  # noqa: PTH100 - as Python reads it
        try:
            self._process = group = ProcessGroup([sys.executable, "-P", "-c", _START, path], self._environment)
        except OSError as error:
            raise WorkerDied(f"A worker process could not start: {error.strerror}. Try fewer --jobs.") from error
        if self._closed:
            group.end()
        assert group.leader.stdout
        while group.leader.stdout.readline() not in (GREETING, b""):  # an environment may print as Python starts
            pass
        return group

    def _stop(self) -> None:
        group, self._process = self._process, None
        if group:
            group.end()
            with suppress(OSError), group.leader:  # closes the pipes
                pass


def _cause_of_death(status: int | None) -> str:
    if status is None or status >= 0:
        return f"The worker process exited with status {status} in mid-audit. Run `auditor check` on it to see why."
    name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
    if name == "SIGKILL":
        return "The worker process was killed (SIGKILL). If memory ran out, use fewer --jobs or lower --batch-tokens."
    return f"The worker process crashed ({name}). Run `auditor check` on it to see why."
