"""Decides which classes a file's labels stand for."""

import re
from collections.abc import Collection

from auditor._data.labels import folded

PLACEHOLDERS = ("-", "-1")  # as SNLI and many test splits mark a record that has no label


def class_names(labels: Collection[str]) -> list[str]:
    """In the order of the model's outputs. Spellings of one label make one class."""
    names = {folded(label): label for label in sorted(labels, reverse=True)}.values()
    classes = [name for name in names if name not in PLACEHOLDERS or _is_on_a_scale(name, set(names))]
    return sorted(classes, key=int) if all(re.fullmatch(r"-?\d+", name) for name in classes) else sorted(classes)


def _is_on_a_scale(placeholder: str, names: set[str]) -> bool:
    if placeholder == "-":
        return "+" in names
    return names in ({"-1", "0"}, {"-1", "1"}, {"-1", "0", "1"}) or "-2" in names
