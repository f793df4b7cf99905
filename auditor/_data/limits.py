"""How large a record may be. Past a limit, the file is refused at once, before memory runs out."""

from typing import Any

from auditor._errors import AuditError

MAX_RECORD_CHARACTERS = 10_000_000
MAX_NESTING = 100
MAX_COLUMNS = 20_000
MAX_WORKBOOK_TEXT_BYTES = 100_000_000  # a workbook's table of strings cannot be streamed


def too_long(where: str) -> AuditError:
    return AuditError(
        f"{where} is over the limit of {MAX_RECORD_CHARACTERS:,} characters for one record. "
        "Give each record its own line or row, or shorten this one."
    )


def too_deep(where: str) -> AuditError:
    return AuditError(f"{where} is nested past the limit of {MAX_NESTING} levels. Flatten or remove that record.")


def check_width(columns: int, name: str) -> None:
    if columns > MAX_COLUMNS:
        raise AuditError(f"{name} is over the limit of {MAX_COLUMNS:,} columns. Keep only the texts and the label.")


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [item for item in level if isinstance(item, list | dict)]
        if not containers:
            return False
        level = [inner for item in containers for inner in (item.values() if isinstance(item, dict) else item)]
    return True
