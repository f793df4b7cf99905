"""`--no-text`: keeps the data's text out of a report, and out of what a run prints."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from auditor._report.rejudge import summarised
from auditor._report.report import Report
from auditor._results.statements import CITATIONS, STATEMENTS
from auditor._util.errors import AuditError


def without_text(report: Report) -> Report:
    """Row numbers, offsets and hashes stay, so whoever has the data can still find each example."""
    report = _without_slice_values(report)
    run = report.run
    examples = _blanked(report.examples, "text", "pair", "id")  # an id may be a name or an address
    # A label that is not one of the model's classes, such as an answer, is the data's own text.
    is_class = pc.is_in(examples["label"], pa.array(run["model"]["labels"], pa.string()))
    examples = _with(examples, "label", pc.if_else(is_class, examples["label"], None))
    if report.info.terms.predicts_text:
        examples = _blanked(examples, "prediction", "label")
    withheld = report.info.data.private_notes
    notes = [note for note in run["notes"] if note not in withheld]
    notes += [f"--no-text withheld the notes on the data ({len(withheld)}), which may quote it."] if withheld else []
    data = run["data"] | {"notes": [note for note in run["data"]["notes"] if note not in withheld], "private_notes": []}
    run = run | {"notes": notes, "data": data, "settings": run["settings"] | {"no_text": True}}
    tables = dict(report.further_tables)
    if (witnesses := report.witnesses) is not None:
        answers = ("prediction", "prediction_after") if report.info.terms.predicts_text else ()
        tables["witnesses"] = _blanked(witnesses, "text", "pair", "removed", "edited_text", "edited_pair", *answers)
    for name in tables.keys() & {"witness_attributions", STATEMENTS, CITATIONS}:
        tables[name] = _blanked(tables[name], *(each for each in tables[name].column_names if each.endswith("text")))
    attributions = _blanked(report.attributions, "text")
    return replace(report, examples=examples, attributions=attributions, run=run, further_tables=tables)


def _without_slice_values(report: Report) -> Report:
    design = report.info.design
    if not any(each.private_name for each in design.slices):
        return report
    slices = tuple(replace(each, name=each.private_name or each.name, private_name=None) for each in design.slices)
    design = design.model_copy(update={"slices": slices})
    judged = summarised(report, report.info.policy, design)
    return replace(judged, run=judged.run | {"design": design.model_dump(mode="json")})


@contextmanager
def text_withheld() -> Iterator[None]:
    """Drops what the user's model prints, and an error's quote and causes."""
    try:
        with Path(os.devnull).open("w", errors="ignore") as nowhere, redirect_stdout(nowhere):
            yield
    except AuditError as error:
        error.quote = error.__context__ = None
        raise error from None
    except Exception as error:
        raise RuntimeError(f"{type(error).__name__}: [withheld by --no-text]").with_traceback(
            error.__traceback__
        ) from None


def _blanked(table: pa.Table, *columns: str) -> pa.Table:
    for column in columns:
        table = _with(table, column, pa.nulls(len(table), pa.string()))
    return table


def _with(table: pa.Table, column: str, values: pa.Array) -> pa.Table:
    return table.set_column(table.schema.get_field_index(column), column, values)
