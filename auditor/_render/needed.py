"""Refuses a report whose run.json lacks a part that its tables call for."""

from typing import TypeVar

from auditor._util.errors import AuditError

Stored = TypeVar("Stored")


def needed(fact: Stored | None, key: str) -> Stored:
    if fact is None:
        raise AuditError(f"This is not a whole auditor report (run.json lacks '{key}'). Run the audit again.")
    return fact
