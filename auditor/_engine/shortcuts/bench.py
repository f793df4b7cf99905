"""Puts candidates into texts, and reads what the model then predicts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np
from torch import nn

from auditor._core.example import Example
from auditor._core.rereading import Reading, Rereader, texts_of
from auditor._engine.shortcuts.patterns import Candidate
from auditor._util.progress import Progress
from auditor._util.seeds import digest
from auditor._util.splices import Splice, insertions, removal, spliced

_AT_ONCE = 1024
_ENOUGH_CLEAR = 32
_MANY_WEIGHTS = 3_000_000  # besides the embeddings


@dataclass(frozen=True, eq=False)
class Host:
    """A record of the data, with its prediction."""

    example: Example
    reading: Reading
    _gaps: dict[int, list[int]] = field(default_factory=dict)

    @property
    def texts(self) -> tuple[str, ...]:
        return texts_of(self.example.record)

    @property
    def label(self) -> int:
        return self.reading.served[0]

    def gaps(self, segment: int, reader: Rereader) -> list[int]:
        if segment not in self._gaps:
            self._gaps[segment] = reader.gaps_read(self.example, segment)
        return self._gaps[segment]


@dataclass(frozen=True)
class Edit:
    host: Host
    splices: Sequence[Splice]

    @property
    def texts(self) -> tuple[str, ...]:
        return spliced(self.host.texts, self.splices)


@dataclass(frozen=True)
class Bench:
    reader: Rereader
    progress: Progress

    @cached_property
    def is_dear(self) -> bool:
        """A large model is, and a function or a quantised module may hide one."""
        probe = self.reader.probe
        parts = (part for part in probe.module.modules() if not isinstance(part, nn.Embedding))
        weights = sum(each.numel() for part in parts for each in part.parameters(recurse=False))
        return weights > _MANY_WEIGHTS or probe.traits.no_gradients is not None

    def read(self, title: str, count: int, examples: Iterable[Example | None]) -> Iterator[Reading | None]:
        self.progress.begin(title, count) if count else None
        left = iter(examples)
        while some := list(islice(left, _AT_ONCE)):
            yield from self.reader.read(some)
            self.progress.advance(len(some))

    def run(self, title: str, groups: Sequence[Sequence[Edit]]) -> list[list[Reading | None]]:
        edited = (self.reader.encode(edit.host.example.record, edit.texts) for group in groups for edit in group)
        readings = iter(list(self.read(title, sum(map(len, groups)), edited)))
        return [list(islice(readings, len(group))) for group in groups]

    def draws(self, host: Host, purpose: str) -> list[float]:
        """Two numbers from 0 to 1. They are the same for every candidate, which makes candidates easier to compare."""
        drawn = np.frombuffer(digest(self.reader.probe.seed, host.example.record.key, purpose), "<u8")
        return ((drawn >> np.uint64(11)) / 2**53).tolist()

    def inserting(self, candidate: Candidate, host: Host, instead: Sequence[str] | None = None) -> Edit:
        """Where the data tends to have it. Other words may go there `instead`. Any lone part of a pair is taken out."""
        pattern, along = candidate.pattern, self.draws(host, "place")
        if candidate.positions:
            along = list(candidate.positions[int(along[0] * len(candidate.positions))])
        placed: dict[int, list[tuple[int, str]]] = {}
        for number, (part, share) in enumerate(
            zip(pattern.parts, sorted(along) if pattern.ordered else along, strict=False)
        ):
            gaps = host.gaps(part.segment, self.reader)
            at = gaps[min(int(share * len(gaps)), len(gaps) - 1)]
            placed.setdefault(part.segment, []).append((at, instead[number] if instead else part.text))
        attached = candidate.attached and not instead
        splices = [each for at, own in placed.items() for each in insertions(host.texts[at], at, own, attached)]
        return Edit(host, [*splices, *removing(candidate, host).splices])


def removing(candidate: Candidate, host: Host) -> Edit:
    found = zip(candidate.pattern.parts, candidate.pattern.places(host.texts), strict=True)
    return Edit(host, [removal(host.texts[part.segment], part.segment, span) for part, own in found for span in own])


def hosts_for(candidate: Candidate, hosts: Sequence[Host], most: int) -> list[Host]:
    """The first that lack it, and have another prediction. For a pair they lack both words, if enough of them do."""
    pattern = candidate.pattern
    lacking = (host for host in hosts if host.label != candidate.label and not any(pattern.places(host.texts)))
    clear = list(islice(lacking, max(most, _ENOUGH_CLEAR)))
    if len(clear) >= _ENOUGH_CLEAR or len(pattern.parts) == 1:
        return clear[:most]
    return list(
        islice((host for host in hosts if host.label != candidate.label and not pattern.is_in(host.texts)), most)
    )
