"""Does an extractive model find the given answers?"""

from collections.abc import Sequence

import numpy as np

from auditor._checks.predicting import Predictor
from auditor._config.definitions import MODEL, CheckInfo, Measure
from auditor._core.audit import Audit
from auditor._core.check import Check
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._data import Record
from auditor._stats.answers import answer_f1, answers_in, is_exact_match
from auditor._util.causes import Cause
from auditor._util.wording import counted

INFO = CheckInfo(
    "answers",
    "Does the model find the given answers?",
    (
        Measure("exact_match", "Its answer is a given one", share=True),
        Measure("f1", "Words shared with the nearest given answer (F1)"),
    ),
    about="model",
    whole_data=True,
)
_NO_SPANS = Cause("no-spans", "it is for models that extract an answer")
_NO_ANSWERS = Cause("no-labels", "the data has no answers", "user")


def _given(record: Record) -> list[str]:
    """An empty list of answers says that there is none to find."""
    label = record.label
    if isinstance(label, int | float):  # a year, from a sheet
        return [f"{label:.15g}"]
    return list(answers_in(label)) or ([""] if isinstance(label, list | dict) else [])


def _extracts(audit: Audit) -> bool:
    return audit.traits.task.predicts_text and not audit.traits.task.generates


def _before(audit: Audit, _: Sequence[Method]) -> None:
    if cause := _measure(audit) if _extracts(audit) else _NO_SPANS:
        audit.findings.skipped[INFO.name][MODEL] = cause


def _measure(audit: Audit) -> Cause | None:
    page = audit.sources.first_page
    if not (records := [record for record in page.records if _given(record)]):
        return _NO_ANSWERS
    predictor, exact, overlaps = Predictor(audit, audit.probe, [INFO.name], also="no-answer"), [], []
    for record, (found,) in predictor.over(records, lambda record: [record]):
        if found is not None:
            answer = found.target.prediction if isinstance(found, Example) else ""
            exact.append(any(is_exact_match(answer, given) for given in _given(record)))
            overlaps.append(max(answer_f1(answer, given) for given in _given(record)))
    if not exact:
        return predictor.why_none
    cap = None if page.last else f"a cap of {len(page.records):,} records"
    predictor.give_account("Exact match and F1", counted(len(exact), "record"), cap)
    audit.findings.estimate_share(INFO, "exact_match", sum(exact), len(exact), str(_NO_ANSWERS))
    audit.findings.estimate_mean(INFO, "f1", np.array(overlaps))
    return None


CHECK = Check(INFO, before=_before, by_default=_extracts)
