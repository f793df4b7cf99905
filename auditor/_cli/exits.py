"""Turns every way that a command can end into its exit code. A crash must never look like a failed audit."""

import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import typer

from auditor._errors import AuditError
from auditor._render.plain_text import inert

BAD_INPUT, BUG, INTERRUPTED = 2, 4, 130


def guarded_call(run: Callable[[], int | None]) -> int:
    try:
        return run() or 0
    except AuditError as error:
        print(f"Error: {inert(str(error))}", file=sys.stderr)
        return BAD_INPUT
    except (KeyboardInterrupt, Exception) as error:
        if _was_interrupted(error):
            print("Interrupted.", file=sys.stderr)
            return INTERRUPTED
        print(inert(traceback.format_exc()), file=sys.stderr)
        print(
            "This is a bug in the auditor, not a verdict. Please report it with the lines above.",
            file=sys.stderr,
        )
        return BUG


def _was_interrupted(error: BaseException | None) -> bool:
    """Ctrl-C during an import can surface as another error."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or _was_interrupted(error.__context__))


def guarded(command: Callable[..., int | None]) -> Callable[..., None]:
    def to_its_end(options: dict[str, Any]) -> int | None:
        try:
            return command(**options)
        except SystemExit as stop:  # its status would be taken for a verdict
            raise AuditError(
                "The model's own code called sys.exit before the work was done. Remove that call."
            ) from stop

    @wraps(command)
    def run(**options: Any) -> None:
        raise typer.Exit(guarded_call(lambda: to_its_end(options)))

    return run


@contextmanager
def printing() -> Iterator[None]:
    """A reader that stops early, as `head` does, must not change the exit code."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise AuditError(f"Cannot print the result: {error.strerror}. Send the output elsewhere.") from error
