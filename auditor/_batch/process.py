"""A child process that ends together with all that it starts, and that cannot outlive this one."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path


class ProcessGroup:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self._ending, self._ended = threading.Lock(), False
        watched, held = os.pipe()
        self._lifeline = os.fdopen(held, "wb")
        with os.fdopen(watched, "rb"):
            self.leader = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=environment,
                start_new_session=True,
                pass_fds=() if sys.platform == "win32" else (watched,),
            )
            if sys.platform == "linux":
                import fcntl

                # When this process dies, the pipe closes and the kernel ends the group, even one stuck in C code.
                with suppress(ProcessLookupError):
                    fcntl.fcntl(watched, fcntl.F_SETOWN, -self.leader.pid)
                fcntl.fcntl(watched, fcntl.F_SETFL, os.O_ASYNC)

    def end(self) -> None:
        """Safe to call from any thread."""
        with self._ending:
            if not self._ended:  # later, the number may be another process's
                kill_group(self.leader.pid)
                self.leader.wait()
                self._lifeline.close()
                self._ended = True


def kill_group(leader: int) -> None:
    if sys.platform == "win32":
        with suppress(OSError):
            os.kill(leader, signal.SIGTERM)
    else:
        for target in (*_descendants(leader), -leader):  # a child may have left the group
            with suppress(OSError):  # it has ended already
                os.kill(target, signal.SIGKILL)


def _descendants(parent: int) -> list[int]:
    """As Linux lists them; none elsewhere."""
    children: list[int] = []
    with suppress(OSError):
        for thread in Path(f"/proc/{parent}/task").iterdir():
            with suppress(OSError):
                children += map(int, (thread / "children").read_text().split())
    return [process for child in children for process in (child, *_descendants(child))]
