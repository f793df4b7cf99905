"""The model's own failures on an input, which cost the audit a record and no more."""

import dis
from collections.abc import Callable, Sequence
from typing import TypeVar

from auditor._util.causes import Cause
from auditor._util.errors import AuditError, brief, kind_and_place

Item = TypeVar("Item")
Result = TypeVar("Result")

RAISES = Cause("model-raises", "the model raises an error on it")
NOT_FINITE = Cause("output-not-finite", "the model's output for it is not finite")
TOKENIZER = Cause("tokenizer-raises", "the tokenizer raises an error on it")


class ModelFailed(AuditError):
    def __init__(self, message: str, cause: Cause = RAISES, *, quote: str | None = None) -> None:
        super().__init__(message, quote=quote)
        self.cause = cause


def described(error: BaseException) -> tuple[str, str | None]:
    """An exception from the user's model, as words for a message and a quote for a terminal.

    What torch says is about shapes and types. What the user's own code says may hold the text.
    """
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if last and isinstance(error, RuntimeError | IndexError | ValueError):
        library = last.tb_frame.f_globals.get("__name__", "").partition(".")[0] in ("torch", "transformers", "auditor")
        by_statement = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
        if library or not (by_statement or isinstance(error, ValueError)):
            return brief(error), None
    return kind_and_place(error), brief(error)


def isolating(items: Sequence[Item], run: Callable[[Sequence[Item]], Sequence[Result]]) -> list[Result | ModelFailed]:
    """`run` gives a result for each item. An item that it fails on gets the failure, and the others their results."""
    try:
        return list(run(items))
    except ModelFailed as failure:
        if len(items) == 1:
            return [failure.with_traceback(None)]
    half = len(items) // 2
    return isolating(items[:half], run) + isolating(items[half:], run)
