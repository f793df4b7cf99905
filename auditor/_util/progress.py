"""Progress on stderr: a bar on a terminal, plain lines now and then in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

SECONDS_BETWEEN_LOG_LINES = 20


class Progress:
    """Counts work toward a total. This base class shows nothing."""

    def __init__(self) -> None:
        self.title, self.total, self.done = "", 0.0, 0.0
        self._began = time.monotonic()

    def begin(self, title: str, total: float) -> None:
        self.title, self.total, self.done = title, total, 0.0
        self._began = time.monotonic()
        self._show()

    def advance(self, work: float) -> None:
        if work > 0:
            self.done = min(self.total, self.done + work)
            self._show()

    def say(self, message: str) -> None:
        """A line that stays."""

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Clears the terminal's last line for something else to be printed."""
        yield

    def _show(self) -> None:
        pass

    def _time_left(self) -> str:
        if self.done <= 0:
            return "time left unknown"
        return f"{duration((time.monotonic() - self._began) * (self.total / self.done - 1))} left"


class _Log(Progress):
    def __init__(self) -> None:
        super().__init__()
        self._last_line = time.monotonic()

    def say(self, message: str) -> None:
        print(message, file=sys.stderr, flush=True)
        self._last_line = time.monotonic()

    def _show(self) -> None:
        if self.done == 0:
            self.say(self.title)
        elif time.monotonic() - self._last_line >= SECONDS_BETWEEN_LOG_LINES:
            self.say(f"{self.title}: {self.done / self.total:.0%}, {self._time_left()}")


class _Bar(Progress):
    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        super().__init__()
        self.bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=20),
            progress.TaskProgressColumn(),
            progress.TextColumn("{task.fields[left]}"),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._task = self.bar.add_task("Loading", total=None, left="")

    def say(self, message: str) -> None:
        self.bar.console.print(message, markup=False, highlight=False, emoji=False)

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.bar.stop()
        yield
        self.bar.start()

    def _show(self) -> None:
        # Short of the total, since rich takes a full bar for a finished task.
        completed = self.done / (self.total or 1) * 99.9
        self.bar.update(self._task, description=self.title, total=100, completed=completed, left=self._time_left())


@contextmanager
def on_stderr() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Log()
        return
    shown = _Bar()
    with shown.bar:
        yield shown


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
