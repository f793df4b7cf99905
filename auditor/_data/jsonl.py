"""JSON Lines, plain or gzipped."""

import gzip
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from auditor._errors import AuditError, brief


def read_jsonl(path: Path) -> Iterator[dict[str, Any]]:
    try:
        with path.open("rb") as raw:
            lines = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            for number, line in enumerate(lines, 1):
                if line.strip():
                    yield _parse(line, f"{path}, line {number}")
    except (OSError, EOFError, zlib.error) as error:
        raise AuditError(f"Cannot read {path} ({brief(error)}). Check the file, or copy it again.") from error


def _parse(line: bytes, where: str) -> dict[str, Any]:
    try:
        row = json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise AuditError(f"{where} is not valid JSON ({brief(error)}). Fix or remove that line.") from error
    if not isinstance(row, dict):
        raise AuditError(f'{where} is not a JSON object. Write each record as {{"text": "..."}}.')
    return row
