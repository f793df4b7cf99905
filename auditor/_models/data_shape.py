"""What loading a model needs to know of the data."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from auditor._data import Dataset, Record, sourced
from auditor._data.labels import label_text, means_no_label
from auditor._data.questions import context_segment, question_segment
from auditor._data.series import SeriesDataset
from auditor._util.errors import AuditError

# Any number of labels to a record; real numbers; or numbers that may be either a scale or a rating of two classes.
LabelHint = Literal["lists", "real", "graded"]
_STRAYS = 0.05


class NeedsSeries(AuditError):
    """The model reads time series, and was given texts."""


class NeedsSources(AuditError):
    """The model generates text, and the data was not read as questions with their sources."""


class NeedsTexts(AuditError):
    """The data was read as a generator's, and the model is none."""


class NeedsPairs(AuditError):
    """The model reads two texts, and was given one."""


@dataclass(frozen=True)
class DataShape:
    dataset: Dataset | None  # None for a text that was typed, which has no columns to name
    pairs: bool = False
    context_segment: int | None = 1  # for answer spans; None if the data does not tell
    labels: LabelHint | None = None
    question_segment: int = 0  # for a ranker
    is_sourced: bool = False  # questions with their sources, for a generator

    @classmethod
    def of(cls, dataset: Dataset, records: Sequence[Record]) -> "DataShape":
        fields = dataset.fields
        return cls(
            dataset,
            pairs=fields.pair is not None,
            context_segment=None if fields.pair is None else context_segment(fields, records),
            labels=_hint([record.label for record in records]),
            question_segment=question_segment(fields),
            is_sourced=dataset.kind == sourced.KIND,
        )

    @property
    def is_series(self) -> bool:
        return isinstance(self.dataset, SeriesDataset)

    def refuse_sources(self) -> None:
        if self.is_sourced:
            raise NeedsTexts(
                "--answer-field, --prompt and --task generation are for a model that generates text, and this one "
                "does not. Leave them out."
            )


def _hint(labels: Sequence[Any]) -> LabelHint | None:
    if any(isinstance(label, list) and _is_not_one_class(label) for label in labels):
        lists = [label for label in labels if isinstance(label, list) and not _are_flags(label)]
        # Several people's votes repeat.
        return None if sum(len(set(map(str, each))) < len(each) for each in lists) > _STRAYS * len(lists) else "lists"
    plain = (label for label in labels if not isinstance(label, list))
    texts = [text for label in plain if (text := label_text(label)) and not means_no_label(text)]
    numbers: Counter[float] = Counter()
    for text in texts:
        with suppress(ValueError):
            numbers[float(text.replace(",", "."))] += 1
    if numbers.total() - sum(count for _, count in numbers.most_common(2)) <= _STRAYS * len(texts):
        return None
    is_real = not all(number.is_integer() for number in numbers) and not all(0 <= number <= 1 for number in numbers)
    return "real" if is_real else "graded"


def _are_flags(label: list[Any]) -> bool:
    return len(label) > 1 and all(isinstance(item, int | float) and item in (0, 1) for item in label)


def _is_not_one_class(label: list[Any]) -> bool:
    return (sum(label) if _are_flags(label) else len(label)) != 1
