"""Draws distinct records in an order fixed by the seed and their content, in bounded memory."""

import heapq
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from auditor._data.dataset import Dataset
from auditor._data.records import Record
from auditor._seeds import digest

PAGE = 4096


@dataclass(frozen=True)
class Page:
    """The next distinct records in drawing order, and counts over the whole file."""

    records: list[Record]
    blank: list[Record]  # the first of the records with no text
    total: int
    total_blank: int
    last: bool


@dataclass
class _Copies:
    record: Record
    labels: Counter[str] = field(default_factory=Counter)
    label_values: dict[str, object] = field(default_factory=dict)

    def add(self, record: Record) -> None:
        # Which copy stands for the rest must not depend on the order of the file.
        if (record.text, record.pair or "") < (self.record.text, self.record.pair or ""):
            self.record = record
        spelled = json.dumps(record.label, default=str, sort_keys=True)
        self.labels[spelled] += 1
        self.label_values[spelled] = record.label

    def merged(self) -> Record:
        votes = [(spelled, count) for spelled, count in self.labels.most_common() if spelled != "null"]
        agreed = len(votes) == 1 or (len(votes) > 1 and votes[0][1] > votes[1][1])
        label = self.label_values[votes[0][0]] if agreed else None
        return replace(self.record, label=label, copies=self.labels.total())


def pages(dataset: Dataset, seed: int, size: int = PAGE) -> Iterator[Page]:
    """Each page costs one pass over the file. Pages grow, so that a full read takes few passes."""
    after = -1
    while True:
        page, after = _page_after(dataset, seed, after, size)
        yield page
        if page.last:
            return
        size *= 4


def _page_after(dataset: Dataset, seed: int, after: int, size: int) -> tuple[Page, int]:
    kept: dict[int, _Copies] = {}
    latest_first: list[int] = []
    blank: list[Record] = []
    total = total_blank = 0
    last = True
    for record in dataset.records():
        total += 1
        if not record.text.strip():
            total_blank += 1
            if len(blank) < size:
                blank.append(record)
            continue
        place = int.from_bytes(digest(seed, record.key))
        if place <= after:
            continue
        if place not in kept:
            if len(kept) == size:
                last = False
                if place > -latest_first[0]:
                    continue
                del kept[-heapq.heappop(latest_first)]
            heapq.heappush(latest_first, -place)
            kept[place] = _Copies(record)
        kept[place].add(record)
    records = [kept[place].merged() for place in sorted(kept)]
    return Page(records, blank, total, total_blank, last), max(kept, default=after)
