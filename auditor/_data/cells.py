"""Turns a cell into a text, a label or a rationale, whichever format it came from."""

import re
from collections.abc import Sequence
from typing import Any

from auditor._data.labels import NamedLabel, label_text
from auditor._data.literals import literal_in

SURROGATE = re.compile("[\ud800-\udfff]")


def encodable(text: str) -> str:
    """Half of a surrogate pair cannot be hashed, tokenized or stored. Its stand-in keeps the offsets."""
    return SURROGATE.sub("\ufffd", text)


def identity_in(value: Any) -> str | None:
    if isinstance(value, str):
        return (value if value.isascii() else encodable(value)).strip() or None
    return str(value) if type(value) is int else label_text(value)


def text_in(value: Any) -> str | None:
    """None if the value is nothing like a text."""
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, list):
        return " ".join(value) if all(isinstance(token, str) for token in value) else None
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    return str(value) if isinstance(value, int | float) else None


def list_in(value: Any) -> Any:
    """A list that a cell holds as text. Anything else, unchanged."""
    return parsed if isinstance(parsed := literal_in(value), list) else value


def label_in(value: Any, class_names: Sequence[str] | None) -> Any:
    if isinstance(value, str):
        return None if not value.strip() else literal_in(value) if "[" in value else value
    if class_names and isinstance(value, list):
        return [label_in(item, class_names) for item in value]
    if class_names and isinstance(value, int):
        return (
            NamedLabel.of(class_names[value], value)
            if 0 <= value < len(class_names)
            else None
            if value == -1
            else value
        )
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    return None if value != value else value


def whole_number(value: Any) -> int | None:
    """3 from 3, 3.0 or "3"; None from 3.5, true or anything else."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return int(number) if number.is_integer() and not isinstance(value, bool) else None


def spans_in(value: Any, length: int) -> list[tuple[int, int]] | None:
    """None unless the value is empty, or a list of [start, end] within a text of that length."""
    if value is None or value != value or (isinstance(value, str) and not value.strip()):
        return []
    items = list_in(value)
    if not isinstance(items, list):
        return None
    spans = []
    for item in items:
        edges = (item.get("start"), item.get("end")) if isinstance(item, dict) else item
        if not isinstance(edges, list | tuple) or len(edges) != 2:
            return None
        start, end = map(whole_number, edges)
        if start is None or end is None or not 0 <= start < end <= length:
            return None
        spans.append((start, end))
    return spans
