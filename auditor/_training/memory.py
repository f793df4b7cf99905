"""What training does when memory runs out."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from auditor._core.devices import is_out_of_memory
from auditor._util.errors import AuditError
from auditor._util.progress import Progress

Result = TypeVar("Result")


class BatchLimit:
    """The most items that run at once. It halves whenever they do not fit, and stays there."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self._most = progress, sys.maxsize

    def run(self, work: Callable[[int], Result], wanted: int) -> Result:
        while True:
            size = min(self._most, wanted)
            try:
                return work(size)
            except (RuntimeError, MemoryError) as error:
                if size == 1 or not is_out_of_memory(error):
                    raise
            self._most = size // 2
            self._progress.say(f"Out of memory: running each batch in parts of at most {self._most}.")


@contextmanager
def refusing_what_does_not_fit() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise AuditError(
            "Training ran out of memory, and smaller batches cannot help. "
            "Lower --max-length, --hidden-size or --embedding-size, or use a device with more memory."
        ) from error
