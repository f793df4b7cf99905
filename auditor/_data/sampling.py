"""Draws distinct records in an order fixed by the seed and their content, in bounded memory."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

from auditor._data.labels import folded, label_text
from auditor._data.records.dataset import Dataset
from auditor._data.records.record import Record
from auditor._util.seeds import digest

PAGE = 4096
PAGE_CHARACTERS = 12_000_000  # a page of long records ends early
_MOST_VOTES = 32  # copies with more labels than this have none
_PAST_THE_END = b"\xff" * 17


@dataclass(frozen=True)
class Page:
    """The next distinct records in drawing order, and counts over the whole file."""

    records: list[Record]
    blank: list[Record]  # the first of the records with no text, or with nothing observed
    total: int
    total_blank: int
    last: bool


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
    after = b""
    while True:
        page, after = _page_after(dataset, seed, after, size, characters)
        yield page
        if page.last:
            return
        size *= 4


def _page_after(dataset: Dataset, seed: int, after: bytes, size: int, characters: int) -> tuple[Page, bytes]:
    kept: dict[bytes, _Copies] = {}
    before = _PAST_THE_END  # from here on, places are known not to fit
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
        place = digest(seed, record.key)
        if not after < place < before:
            continue
        if copies := kept.get(place):
            held -= copies.size
            copies.add(record)
        else:
            copies = kept[place] = _Copies(record)
        held += copies.size
        if len(kept) > 2 * size or (held > 1.25 * characters and len(kept) > 1):
            before, held = _trim(kept, size, characters, before)
    before, _ = _trim(kept, size, characters, before)
    records = [kept[place].merged() for place in sorted(kept)]
    return Page(records, blank, total, total_blank, before == _PAST_THE_END), max(kept, default=after)


def _trim(kept: dict[bytes, _Copies], size: int, characters: int, before: bytes) -> tuple[bytes, int]:
    """Keeps the earliest places that fit, and at least one. Returns the first that does not, and the size kept."""
    places = sorted(kept)
    held = 0
    for count, place in enumerate(places):
        if count == size or (count and held + kept[place].size > characters):
            for later in places[count:]:
                del kept[later]
            return place, held
        held += kept[place].size
    return before, held
