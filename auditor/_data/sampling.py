"""Draws distinct records in an order fixed by the seed and their content. A repeated one tends to come sooner."""

from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, log1p
from operator import attrgetter
from typing import Any

import numpy as np

from auditor._data.labels import folded, label_text
from auditor._data.records.dataset import Dataset
from auditor._data.records.record import Record
from auditor._util.seeds import digest

PAGE = 4096
PAGE_CHARACTERS = 12_000_000  # a page of long records ends early
_MOST_VOTES = 32  # copies with more labels than this have none
# In a file of several pages, repeats are looked for again if they are this many; and the commonest of them.
_FEW_REPEATS, _MOST_REPEATED = 0.02, 50_000

Place = tuple[float, int, str]  # the arrival, the hash behind it, and the key


@dataclass(frozen=True)
class Page:
    """The next distinct records in drawing order, and counts over the whole file."""

    records: list[Record]
    blank: list[Record]  # the first of the records with no text, or with nothing observed
    total: int
    total_blank: int
    last: bool
    keys: Sequence[str] = ()  # of the first inputs by hash alone, which tell one data set from another


class _Copies:
    """The records with one input. Nothing that comes of them may depend on their order in the file."""

    __slots__ = ("count", "record", "size", "votes")

    def __init__(self, record: Record) -> None:
        self.record, self.count, self.size = record, 1, record.size
        self.votes: dict[str, tuple[int, Any]] | None = None  # most inputs occur once

    def add(self, record: Record) -> None:
        if self.votes is None:
            self.votes = {}
            self._vote(self.record.label)
        self._vote(record.label)
        self.count += 1
        self.size = max(self.size, record.size)
        self.record = min(self.record, record, key=attrgetter("precedence"))

    def _vote(self, label: Any) -> None:
        assert self.votes is not None
        if (text := label_text(label)) and len(self.votes) <= _MOST_VOTES:
            count, spelled = self.votes.get(folded(text), (0, label))
            self.votes[folded(text)] = count + 1, min(spelled, label, key=repr)

    def merged(self) -> Record:
        if self.votes is None:
            return self.record
        top = Counter({text: count for text, (count, _) in self.votes.items()}).most_common(2)
        agreed = len(self.votes) == 1 or (1 < len(self.votes) <= _MOST_VOTES and top[0][1] > top[1][1])
        votes = tuple((label, count) for _, (count, label) in sorted(self.votes.items()))
        label = self.votes[top[0][0]][1] if agreed else None
        return replace(self.record, label=label, copies=self.count, votes=votes if len(votes) <= _MOST_VOTES else ())


def pages(dataset: Dataset, seed: int, size: int = PAGE, characters: int = PAGE_CHARACTERS) -> Iterator[Page]:
    """Each page costs one pass over the file. Pages grow, so that a full read takes few passes."""
    hashes = array("Q")
    page, after = _page_after(dataset, seed, -1.0, size, characters, {}, hashes)
    keys, rates = [record.key for record in page.records], {} if page.last else _repeats(hashes)
    del hashes
    if page.last:
        sooner = (replace(each, arrival=each.arrival / each.copies, rate=each.copies) for each in page.records)
        page = replace(page, records=sorted(sooner, key=attrgetter("arrival")))
    elif rates:
        page, after = _page_after(dataset, seed, -1.0, size, characters, rates)
    yield replace(page, keys=keys)
    while not page.last:
        page, after = _page_after(dataset, seed, after, size := 4 * size, characters, rates)
        yield page


def _repeats(hashes: "array[int]") -> dict[int, int]:
    """The number of copies of each repeated input."""
    (ordered := np.frombuffer(hashes, np.uint64)).sort()
    again = ordered[1:][ordered[1:] == ordered[:-1]]
    if len(again) < _FEW_REPEATS * len(ordered):
        return {}
    inputs, counts = np.unique(again, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_REPEATED]
    return dict(zip(inputs[commonest].tolist(), (counts[commonest] + 1).tolist(), strict=True))


def _page_after(
    dataset: Dataset,
    seed: int,
    after: float,
    size: int,
    characters: int,
    rates: Mapping[int, int],
    hashes: "array[int] | None" = None,
) -> tuple[Page, float]:
    kept: dict[Place, _Copies] = {}
    before = inf  # from here on, places are known not to fit
    blank: list[Record] = []
    total = total_blank = blank_size = held = 0
    for record in dataset.records():
        total += 1
        if record.is_blank:
            total_blank += 1
            if len(blank) < size and blank_size < characters // 4:
                blank.append(record)
                blank_size += record.size
            continue
        number = int.from_bytes(digest(seed, record.key)[:8])
        if hashes is not None:
            hashes.append(number)
        arrival = -log1p(-((number >> 11) + 0.5) / (2**53 + 2)) / rates.get(number, 1)
        if not after < arrival < before:
            continue
        if copies := kept.get(place := (arrival, number, record.key)):
            held -= copies.size
            copies.add(record)
        else:
            copies = kept[place] = _Copies(record)
        held += copies.size
        if len(kept) > 2 * size or (held > 1.25 * characters and len(kept) > 1):
            before, held = _trim(kept, size, characters, before)
    before, _ = _trim(kept, size, characters, before)
    records = [replace(kept[place].merged(), arrival=place[0], rate=rates.get(place[1], 1)) for place in sorted(kept)]
    return Page(records, blank, total, total_blank, before == inf), records[-1].arrival if records else after


def _trim(kept: dict[Place, _Copies], size: int, characters: int, before: float) -> tuple[float, int]:
    """Keeps the earliest places that fit, and at least one. Returns the first that does not, and the size kept."""
    places = sorted(kept)
    held = 0
    for count, place in enumerate(places):
        if count == size or (count and held + kept[place].size > characters):
            for later in places[count:]:
                del kept[later]
            return place[0], held
        held += kept[place].size
    return before, held
