"""`--no-text`: keeps the data's text out of a report, and out of what a run prints."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from auditor._errors import AuditError
from auditor._report import Report

_QUOTED = re.compile(r"""(?<!\w)b?(['"]).*\1(?!\w)""")  # greedy, since the text may hold quotes of its own
_WITHHELD = "[withheld by --no-text]"


def without_text(report: Report) -> Report:
    """Row numbers, offsets and hashes stay, so whoever has the data can still find each example."""
    run = report.run
    examples = _blanked(report.examples, "text", "pair", "id")  # an id may be a name or an address
    # A label that is not one of the model's classes, such as an answer, is the data's own text.
    is_class = pc.is_in(examples["label"], pa.array(run["model"]["labels"], pa.string()))
    examples = _with(examples, "label", pc.if_else(is_class, examples["label"], None))
    if run["model"]["task"] == "span":
        examples = _blanked(examples, "prediction", "label")
    withheld = run["data"]["notes"]
    notes = [note for note in run["notes"] if note not in withheld]
    notes += [f"--no-text withheld the notes on the data ({len(withheld)}), which may quote it."] if withheld else []
    run = run | {"notes": notes, "data": run["data"] | {"notes": []}, "settings": run["settings"] | {"no_text": True}}
    return replace(report, examples=examples, attributions=_blanked(report.attributions, "text"), run=run)


@contextmanager
def text_withheld() -> Iterator[None]:
    """Drops what the user's model prints, and the parts of an error that may quote an input."""
    try:
        with Path(os.devnull).open("w", errors="ignore") as nowhere, redirect_stdout(nowhere):
            yield
    except AuditError as error:
        raise AuditError(_unquoted(error)) from None
    except Exception as error:
        raise RuntimeError(f"{type(error).__name__}: {_WITHHELD}").with_traceback(error.__traceback__) from None


def _unquoted(error: AuditError) -> str:
    message = str(error)
    cause = error.__cause__ or error.__context__
    while cause is not None:
        said = " ".join(str(cause).split())
        if said and not isinstance(cause, AuditError):
            for form in (str(cause), said, said[:300]):  # the last is what `brief` keeps
                message = message.replace(form, _WITHHELD)
        cause = cause.__cause__ or cause.__context__
    return _QUOTED.sub(_WITHHELD, message)


def _blanked(table: pa.Table, *columns: str) -> pa.Table:
    for column in columns:
        table = _with(table, column, pa.nulls(len(table), pa.string()))
    return table


def _with(table: pa.Table, column: str, values: pa.Array) -> pa.Table:
    return table.set_column(table.schema.get_field_index(column), column, values)
