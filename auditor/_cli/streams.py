"""Makes the standard streams safe to write to, whatever the caller has done with them."""

import io
import os
import sys
from typing import Any


class _Forgiving(io.FileIO):
    """Drops what cannot be written, for the kind of error that it is given."""

    def __init__(self, descriptor: int, forgiven: type[OSError]) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._forgiven = forgiven

    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except self._forgiven:
            return len(content)


def steady_streams() -> None:
    """Losing the progress, or a reader, changes no exit code. Losing the result to a full disk is an error."""
    # A closed stream's number would go to the next file opened, which would then be written to.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    for name, descriptor, forgiven in (("stdout", 1, BrokenPipeError), ("stderr", 2, OSError)):
        encoding = getattr(getattr(sys, name), "encoding", None)
        buffer = io.BufferedWriter(_Forgiving(descriptor, forgiven))
        # Any text must print in any locale.
        setattr(sys, name, io.TextIOWrapper(buffer, encoding, errors="backslashreplace", line_buffering=True))
