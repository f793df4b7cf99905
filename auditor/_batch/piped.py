"""Data from a pipe can be read once, and a batch reads it for each checkpoint."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def data_name(data: str, piped: bytes | None) -> Iterator[str]:
    """What to give an audit as its data. Piped bytes are played back as standard input."""
    if piped is None:
        yield data
        return
    before, sys.stdin = sys.stdin, io.TextIOWrapper(io.BytesIO(piped))
    try:
        yield "-"
    finally:
        sys.stdin = before
