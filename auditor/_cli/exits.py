"""Turns every way that a command can end into its exit code. A crash must never look like a failed audit."""

import errno
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any

import typer

from auditor._render.plain_text import inert
from auditor._util.errors import AuditError, kind_and_place, shortened, traceback_without_messages

BAD_INPUT, BUG, INTERRUPTED = 2, 4, 130
_LONGEST_QUOTE = 300


class _Raised(Exception):
    """Carries an error past typer, which would turn some kinds into exit code 1."""


def guarded(command: Callable[..., int | None]) -> Callable[..., int | None]:
    @wraps(command)
    def run(**options: Any) -> int | None:
        try:
            return command(**options)
        except BaseException as error:
            raise _Raised from error

    return run


def exit_code_of(run: Callable[[], int | None], record: Callable[[str], None], no_text: bool) -> int:
    """If there is no result, says why on stderr, and gives `record` a reason that is fit for a file."""
    may_quote = sys.stderr.isatty() and not no_text
    try:
        return run() or 0
    except typer.TyperException as usage:
        record(message := shortened(usage.format_message()))
        if message == usage.format_message() or not sys.argv[1:]:  # with no arguments, it is the help
            usage.show()  # type: ignore[attr-defined]
        else:
            say(f"Error: {message}")
        return BAD_INPUT
    except BaseException as caught:
        error = (caught.__cause__ if isinstance(caught, _Raised) else None) or caught
    if _was_interrupted(error):
        record("The run was interrupted.")
        say("Interrupted.")
        return INTERRUPTED
    if refusal := _as_refusal(error):
        record(str(refusal))
        say(f"Error: {refusal}")
        if may_quote and refusal.quote:
            quote = " ".join(refusal.quote.split())
            say(f"  {quote[:_LONGEST_QUOTE]}{'...' if len(quote) > _LONGEST_QUOTE else ''}")
        return BAD_INPUT
    record(f"The auditor crashed ({kind_and_place(error)}). This is a bug in the auditor, not a verdict.")
    say("".join(traceback.format_exception(error)) if may_quote else traceback_without_messages(error))
    say("This is a bug in the auditor, not a verdict. Please report it with the lines above.")
    return BUG


def say(message: str) -> None:
    with suppress(OSError, ValueError):  # the latter if the user's code has closed it
        print(inert(message), file=sys.stderr, flush=True)


def _as_refusal(error: BaseException) -> AuditError | None:
    if isinstance(error, SystemExit):  # its status would be taken for a verdict
        return AuditError("The model's own code called sys.exit before the work was done. Remove that call.")
    if isinstance(error, AuditError):
        return error
    for cause in (error, error.__context__):  # libraries rewrap it, and so does --no-text
        if isinstance(cause, PermissionError):
            place = cause.filename or f"a file ({kind_and_place(cause)})"
            return AuditError(f"Cannot use {place}: Permission denied. Check its permissions and those of its folders.")
        if isinstance(cause, OSError) and cause.errno == errno.ENAMETOOLONG:
            return AuditError(f"Cannot use {cause.filename}: the name is too long for a file. Check the path.")
    return None


def _was_interrupted(error: BaseException | None) -> bool:
    """Ctrl-C during an import can surface as another error."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or _was_interrupted(error.__context__))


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
