"""A process that audits one checkpoint after another, so that torch is imported once, and that may die."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress

from auditor._batch.job import BUG, Failure, Job, Work
from auditor._batch.serving import GREETING
from auditor._report import Report

# Ctrl-C reaches the whole process group, and is the parent's to handle.
_START = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop()); "
    "from auditor._batch.serving import serve; serve(sys.argv.pop())"
)
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class WorkerDied(Exception):
    """The message is fit for an error row."""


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
        self._process: subprocess.Popen[bytes] | None = None
        self._scratch, self._closed = "", False

    def run(self, job: Job, on_progress: Callable[[float], None] = lambda share: None) -> Report | Failure:
        if self._process and self._process.poll() is not None:
            self._stop()
        used = self._process is not None
        outcome = self._exchange(job, on_progress)
        if isinstance(outcome, Failure) and outcome.tainted and (used or outcome.exit_code == BUG):
            self._stop()
            if used:  # an earlier checkpoint must never be the cause of this one's error
                return self.run(job, on_progress)
        return outcome

    def close(self) -> None:
        """Safe to call while another thread is in `run`."""
        self._closed = True
        if process := self._process:
            process.kill()
            process.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _exchange(self, job: Job, on_progress: Callable[[float], None]) -> Report | Failure:
        orders: list[object] = [job] if self._process else [(self.work, self._slot), job]
        process = self._process or self._start()
        assert process.stdin and process.stdout
        try:
            for order in orders:
                process.stdin.write(pickle.dumps(order))
            process.stdin.flush()
            while isinstance(answer := pickle.load(process.stdout), float):
                on_progress(answer)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=5)
            self._stop()
            raise WorkerDied(_cause_of_death(process.returncode)) from error
        assert isinstance(answer, Report | Failure)
        return answer

    def _start(self) -> subprocess.Popen[bytes]:
        path = json.dumps([os.path.abspath(entry) for entry in sys.path])  # noqa: PTH100 - as Python reads it
        try:
            if self.work.piped is not None:  # an audit copies piped data to a file, which a kill would leave behind
                self._scratch = tempfile.mkdtemp(prefix="auditor-")
            self._process = process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, self._scratch, path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=self._environment,
            )
        except OSError as error:
            raise WorkerDied(f"A worker process could not start: {error.strerror}. Try fewer --jobs.") from error
        if self._closed:
            process.kill()
        assert process.stdout
        while process.stdout.readline() not in (GREETING, b""):  # an environment may print as Python starts
            pass
        return process

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            with suppress(OSError), process:  # closes the pipes, and waits
                pass
        shutil.rmtree(self._scratch, ignore_errors=True)


def _cause_of_death(status: int | None) -> str:
    if status is None or status >= 0:
        return f"The worker process exited with status {status} in mid-audit. Run `auditor check` on it to see why."
    name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
    if name == "SIGKILL":
        return "The worker process was killed (SIGKILL). If memory ran out, use fewer --jobs or lower --batch-tokens."
    return f"The worker process crashed ({name}). Run `auditor check` on it to see why."
