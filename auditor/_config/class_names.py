"""Reads `--labels`: a model's class names, in the order of its outputs."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from auditor._util.encoding import decoded
from auditor._util.errors import AuditError, brief


def class_names(given: Any) -> tuple[str, ...]:
    """From "a,b", a sequence, a mapping to or from output numbers, or a file of either."""
    if isinstance(given, str | os.PathLike):
        given = _from_text(os.fspath(given))
    if isinstance(given, Mapping):
        given = _in_output_order(given.get("id2label", given))
    if not isinstance(given, Iterable):
        raise AuditError(f"--labels takes class names such as negative,positive, not {given!r}.")
    names = tuple(str(name).strip() for name in given)
    if not names or "" in names or len(set(names)) < len(names):
        raise AuditError("--labels has an empty or repeated name. Give each of the model's outputs its own.")
    if any("\ud800" <= character <= "\udfff" for name in names for character in name):
        raise AuditError("--labels has a byte that is not UTF-8. Give the class names in UTF-8.")
    return names


def _from_text(text: str) -> Any:
    if not os.path.isfile(text):  # noqa: PTH113 - Path.is_file raises on a list too long to be a path
        if "," not in text and Path(text).suffix:
            raise AuditError(f"--labels: there is no file {text}. Give a file, or names such as a,b.")
        return text.split(",")
    try:
        content = decoded(Path(text).read_bytes()).strip()
        if content.startswith(("[", "{")):
            return json.loads(content)
    except (OSError, ValueError) as error:
        raise AuditError(
            f"Cannot read {text} ({brief(error)}). Save the class names as UTF-8, one to a line."
        ) from error
    lines = [line for line in content.split("\n") if line.strip()]
    return lines[0].split(",") if len(lines) == 1 else lines


def _in_output_order(mapping: Mapping[Any, Any]) -> list[Any]:
    numbers = [str(number) for number in range(len(mapping))]
    for pairs in (mapping.items(), ((value, key) for key, value in mapping.items())):
        by_number = {str(number): name for number, name in pairs}
        if set(by_number) == set(numbers):
            return [by_number[number] for number in numbers]
    raise AuditError("--labels: a mapping must number the classes 0, 1, 2... Or list the names in order.")
