"""Runs jobs in worker processes on this machine."""

import queue
import threading
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import suppress

from auditor._batch.copies import Originals
from auditor._batch.job import BUG, Failure, Job, Outcome, Work
from auditor._batch.worker import Worker, WorkerDied

Event = tuple[Job, Outcome | float]  # a number is the share of the job that is done


def run_locally(work: Work, jobs: Sequence[Job], processes: int) -> Generator[Event, None, None]:
    processes = min(processes, len(jobs))
    workers = [Worker(work, slot, processes) for slot in range(processes)]
    waiting, originals = deque(jobs), Originals()
    events: queue.Queue[Event | BaseException] = queue.Queue(maxsize=processes)  # reports must not pile up
    ended = threading.Event()

    def post(event: Event | BaseException) -> None:
        while not ended.is_set():
            with suppress(queue.Full):
                return events.put(event, timeout=0.1)

    def attempt(worker: Worker, job: Job) -> Outcome:
        try:
            return worker.run(job, lambda share: post((job, share)), originals.of)
        except WorkerDied as death:
            return Failure(str(death), BUG)

    def feed(worker: Worker) -> None:
        try:
            while not ended.is_set() and (job := _next(waiting)):
                post((job, attempt(worker, job)))
        except BaseException as error:
            post(error)
        worker.close()

    try:
        for worker in workers:
            threading.Thread(target=feed, args=(worker,), daemon=True).start()
        left = len(jobs)
        while left:
            if isinstance(event := events.get(), BaseException):
                raise event
            left -= not isinstance(event[1], float)
            yield event
    finally:
        ended.set()
        for worker in workers:
            worker.close()


def _next(waiting: deque[Job]) -> Job | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
