"""Runs the command in a child process, since a user's code can end its own process with any status at all."""

import ctypes
import math
import mmap
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from auditor._cli.exits import BAD_INPUT, INTERRUPTED, say

_NO_CODE = 255
_PR_SET_PDEATHSIG = 1
_ECHO_SECONDS = 0.5


def supervised(run: Callable[[], int], record: Callable[[str], None]) -> int:
    """The code that `run` returned, whatever became of its process later. `record` is told why there is none."""
    if sys.platform == "win32":  # it has no fork
        return run()
    passed_on = [n for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]
    returned = mmap.mmap(-1, 1)
    returned[0] = _NO_CODE
    parent = os.getpid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if the caller ignores it, there is no status to wait for
    signal.pthread_sigmask(signal.SIG_BLOCK, passed_on)
    if not (child := os.fork()):
        _die_with(parent)
        if signal.SIGINT in passed_on:
            _interrupt_once_per_key()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, passed_on)
        returned[0] = code = run()
        return code

    received: list[int] = []

    def pass_on(number: int, _: object) -> None:
        received.append(number)
        with suppress(ProcessLookupError):
            os.kill(child, number)

    for number in passed_on:
        signal.signal(number, pass_on)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, passed_on)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if returned[0] != _NO_CODE:
        return returned[0]
    reason, code = _early_end(-received[-1] if received else status)
    record(reason)
    say(f"Error: {reason}")
    if received and received[-1] != signal.SIGINT:
        signal.signal(received[-1], signal.SIG_DFL)
        signal.raise_signal(received[-1])
    return code


def _early_end(status: int) -> tuple[str, int]:
    if status >= 0:
        cause = f"The model's own code ended the process, with status {status}, before the work was done."
        return f"{cause} Remove its call of os._exit or exit.", BAD_INPUT
    if status == -signal.SIGINT:
        return "The run was interrupted.", INTERRUPTED
    advice = " If memory ran out, lower --batch-tokens or --max-length." if status == -signal.SIGKILL else ""
    return f"The run was ended by signal {-status} ({signal.strsignal(-status)}).{advice}", 128 - status


def _die_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGKILL)

    if sys.platform == "linux":  # at once, even inside a call that never lets a thread run
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if sys.platform != "linux" or os.getppid() != parent:
        threading.Thread(target=watch, daemon=True).start()


def _interrupt_once_per_key() -> None:
    """Ctrl-C arrives twice: from the terminal, and passed on. The second must not break off the clearing up."""
    last = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal last
        if time.monotonic() - last > _ECHO_SECONDS:
            last = time.monotonic()
            raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
