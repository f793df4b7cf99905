"""Reads `--attributions`: a table of `row start end score`, and `segment` for a pair's second text."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from auditor._data.dataset import Dataset, open_table
from auditor._data.records import Record
from auditor._errors import AuditError


@dataclass(frozen=True)
class ScoredSpan:
    segment: int
    start: int
    end: int
    score: float


@dataclass(frozen=True)
class Heatmaps:
    name: str
    sha256: str
    by_row: Mapping[int, list[ScoredSpan]]
    signed: bool  # some score is negative, so the scores claim a direction


def read_heatmaps(source: str | os.PathLike[str]) -> Heatmaps:
    table = open_table(source)
    by_row = defaultdict(list)
    for number, entry in enumerate(table.rows(), 1):
        row, span = _parse(entry, f"{table.name}, entry {number}")
        by_row[row].append(span)
    if not by_row:
        raise AuditError(f"{table.name} has no scores. Give a table with the columns row, start, end and score.")
    signed = any(span.score < 0 for spans in by_row.values() for span in spans)
    return Heatmaps(table.name, table.sha256, dict(by_row), signed)


def _parse(entry: Mapping[str, Any], where: str) -> tuple[int, ScoredSpan]:
    try:
        row, start, end = (int(entry[name]) for name in ("row", "start", "end"))
        span = ScoredSpan(int(entry.get("segment") or 0), start, end, float(entry["score"]))
    except (KeyError, TypeError, ValueError) as error:
        raise AuditError(f"{where} needs the numbers row, start, end and score. Fix that entry.") from error
    if row < 1 or not 0 <= span.start <= span.end or not math.isfinite(span.score):
        raise AuditError(f"{where} is out of range. Rows count from 1, offsets from 0, and scores must be finite.")
    return row, span


def with_heatmaps(dataset: Dataset, heatmaps: Heatmaps) -> Dataset:
    """Only the records that have a heatmap, each checked against its spans."""

    def records() -> Iterator[Record]:
        total = 0
        for record in dataset.records():
            total = record.row
            for span in heatmaps.by_row.get(record.row, ()):
                if span.end > len(record.pair or "" if span.segment else record.text):
                    raise AuditError(
                        f"{heatmaps.name} has a span past the end of record {record.row}. "
                        "Rows count from 1, and offsets are characters of that record's text."
                    )
            if record.row in heatmaps.by_row:
                yield record
        if max(heatmaps.by_row) > total:
            raise AuditError(
                f"{heatmaps.name} names record {max(heatmaps.by_row)}, past the data's end. Check both files."
            )
        note = f"Only the {len(heatmaps.by_row):,} of {total:,} records with a heatmap in {heatmaps.name} were sampled."
        if len(heatmaps.by_row) < total and note not in dataset.notes:
            dataset.notes.append(note)

    return replace(dataset, records=records)
