"""The main loop of a worker process: jobs come in on stdin, and answers go out on stdout."""

import faulthandler
import gc
import os
import pickle
import queue
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from typing import IO, Any, NoReturn

from auditor._batch.process import kill_group
from auditor._util.progress import Progress

GREETING = b"auditor worker\n"
_SECONDS_BETWEEN_UPDATES = 0.2
# A cluster's worker outlives the batch that it served, and must not hold a model's memory for ever.
_IDLE_SECONDS = 60
# An audit imports these only if it needs them, which takes seconds that --timeout must not count.
_SLOW_IMPORTS = (
    "captum.attr",
    "scipy.stats",
    "transformers.modeling_utils",
    "auditor._models.huggingface.loading",
    "peft",
)


def serve() -> None:
    orders, answers = _take_pipes()
    waiting: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=_listen, args=(orders, waiting), daemon=True).start()
    faulthandler.enable()
    with suppress(OSError):
        answers.write(b"\n" + GREETING)
        answers.flush()
    work, slot = waiting.get()

    # Slow imports come last, once the parent's death would be noticed.
    from auditor._batch.auditing import take_step
    from auditor._batch.fingerprint import Fingerprinter

    if work.timeout is not None:
        for name in _SLOW_IMPORTS:
            with suppress(ImportError):  # peft is optional
                import_module(name)
    fingerprinter = Fingerprinter(work)
    while True:
        try:
            step = waiting.get(timeout=_IDLE_SECONDS)
        except queue.Empty:
            _end()
        _send(answers, 0.0)
        _send(answers, take_step(work, step, slot, fingerprinter, _Relay(answers)))
        gc.collect()  # a model in a reference cycle must go before the next one is loaded


def _take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Whatever a user's model prints or reads must not touch the conversation."""
    pipes = os.dup(0), os.dup(1)
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    if hasattr(os, "register_at_fork"):  # a loader's child that held the pipe open would hide this process's death
        os.register_at_fork(after_in_child=lambda: os.dup2(nothing, pipes[1], inheritable=False))
    return os.fdopen(pipes[0], "rb"), os.fdopen(pipes[1], "wb")


def _listen(orders: IO[bytes], waiting: queue.Queue[Any]) -> None:
    """The pipe closes when the parent ends, however it ends."""
    try:
        while True:
            waiting.put(pickle.load(orders))
    finally:
        _end()


def _end() -> NoReturn:
    kill_group(os.getpid())
    os._exit(1)


def _send(answers: IO[bytes], answer: object) -> None:
    with suppress(OSError):  # the parent has gone, and `_listen` is about to notice
        answers.write(pickle.dumps(answer))
        answers.flush()


class _Relay(Progress):
    """Sends the share of this audit that is done."""

    def __init__(self, answers: IO[bytes]) -> None:
        super().__init__()
        self._answers, self._sent = answers, time.monotonic()

    def _show(self) -> None:
        if self.total and time.monotonic() - self._sent >= _SECONDS_BETWEEN_UPDATES:
            self._sent = time.monotonic()
            _send(self._answers, float(self.done / self.total))
