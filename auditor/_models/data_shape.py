"""What loading a model needs to know of the data."""

from collections.abc import Sequence
from dataclasses import dataclass

from auditor._data import Dataset, Record
from auditor._data.questions import question_segment


@dataclass(frozen=True)
class DataShape:
    dataset: Dataset | None  # None for a text that was typed, which has no columns to name
    pairs: bool = False
    question_first: bool = False  # by the column's name
    several_labels: bool = False
    question_segment: int = 0  # for a ranker

    @classmethod
    def of(cls, dataset: Dataset, records: Sequence[Record]) -> "DataShape":
        fields = dataset.fields
        return cls(
            dataset,
            pairs=fields.pair is not None,
            question_first=str(fields.text).lower() in ("question", "query"),
            several_labels=any(isinstance(record.label, list) and len(record.label) != 1 for record in records),
            question_segment=question_segment(fields),
        )
