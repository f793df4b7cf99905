"""Matches the labels in a file to a model's classes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any


def label_text(label: Any) -> str | None:
    """One spelling for 1, 1.0 and "1"; None for no label."""
    if label is None or label != label:
        return None
    text = str(label).lower() if isinstance(label, bool) else str(label).strip()
    return re.sub(r"^(-?\d+)\.0*$", r"\1", text) or None


@dataclass(frozen=True)
class LabelMatch:
    classes: dict[str, int]  # by `label_text`; empty if the labels could not be matched
    note: str | None = None

    def class_of(self, label: Any) -> int | None:
        return self.classes.get(label_text(label) or "")


def match_labels(labels: Iterable[Any], classes: Sequence[str]) -> LabelMatch:
    seen = sorted({text for label in labels if (text := label_text(label))})
    by_name = {name.casefold(): number for number, name in enumerate(classes)}
    by_number = {str(number): number for number in range(len(classes))}
    for lookup in (by_name, by_number):
        if all(text.casefold() in lookup for text in seen):
            return LabelMatch({text: lookup[text.casefold()] for text in seen})
    return LabelMatch(
        {},
        f"The labels ({', '.join(seen[:5])}) do not match the model's classes ({', '.join(classes[:5])}), "
        "so there is no accuracy. Name the classes with --labels.",
    )
