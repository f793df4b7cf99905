"""The edits that a list of irrelevant words asks for: add, remove, or swap one for another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from auditor._core.example import Example
from auditor._core.rereading import Rereader, texts_of
from auditor._data import Record
from auditor._util.splices import Span, Splice, find, insertions, removal


class Found(NamedTuple):
    segment: int
    span: Span
    member: str  # as it is listed


@dataclass(frozen=True, eq=False)
class Rule:
    """One way to edit a text, whose rate of changed predictions is judged on its own."""

    line: tuple[str, ...]
    edit: str  # "add", "remove" or "swap"
    applies: Callable[[Record], bool]
    splices: Callable[[Example, np.random.Generator], list[Splice]]
    member: str | None = None  # of a group of three or more: the one that each swap brings in or takes out
    segment: int | None = None  # the text of a pair that it is added to


def rules_for(line: tuple[str, ...], known: dict[str, str], reader: Rereader, segments: int) -> Iterator[Rule]:
    """`known` has the members that the model can read, each with the spelling to put in."""
    found_in = lru_cache(maxsize=8192)(partial(occurrences, list(known)))

    def is_in(record: Record) -> bool:
        return bool(found_in(texts_of(record)))

    def add(segment: int, example: Example, rng: np.random.Generator) -> list[Splice]:
        """At the start, at the end or anywhere, since a greeting or a signature may act only where it stands."""
        gaps = reader.gaps_read(example, segment)
        at = int(rng.choice([gaps[0], gaps[-1], rng.choice(gaps)]))
        return insertions(example.record.texts[segment], segment, [(at, known[line[0]])])

    def remove(example: Example, _: np.random.Generator) -> list[Splice]:
        texts = texts_of(example.record)
        return [removal(texts[each.segment], each.segment, each.span) for each in found_in(texts)]

    def swap(member: str, example: Example, rng: np.random.Generator) -> list[Splice]:
        """The member and one other change places, so that two people in a text stay two."""
        texts = texts_of(example.record)
        found = found_in(texts)
        others = [each.member for each in found if each.member != member] or [each for each in known if each != member]
        other = others[rng.integers(len(others))]
        partner = {member: other, other: member}
        return [
            Splice(segment, *span, _in_like_case(known[partner[own]], own, texts[segment][span[0] : span[1]]))
            for segment, span, own in found
            if own in partner
        ]

    if len(line) == 1 and known:
        for segment in range(segments):
            which = segment if segments > 1 else None
            yield Rule(line, "add", lambda record: not is_in(record), partial(add, segment), segment=which)
        yield Rule(line, "remove", is_in, remove)
    elif len(known) == 2:
        yield Rule(line, "swap", is_in, partial(swap, next(iter(known))))
    elif len(known) > 2:
        # One name among fifty would be lost in the group's mean.
        yield from (Rule(line, "swap", is_in, partial(swap, member), member) for member in known)


def occurrences(members: Sequence[str], texts: Sequence[str]) -> list[Found]:
    """In any case; but "US" and "Will" are not "us" and "will", unless the text has no capitals. The longest wins."""
    found: list[Found] = []
    for segment, text in enumerate(texts):
        every = [
            (span, text[span[0] : span[1]] != member, member)
            for member in members
            for span in find(member, text, any_case=True)
            if member.islower() or text.islower() or _has_its_capitals(text[span[0] : span[1]], member)
        ]
        end = 0
        for span, _, member in sorted(every, key=lambda each: (each[0][0], -each[0][1], each[1])):
            if span[0] >= end:
                found.append(Found(segment, span, member))
                end = span[1]
    return found


def _has_its_capitals(written: str, member: str) -> bool:
    pairs = zip("".join(written.split()), "".join(member.split()), strict=False)
    return not any(own.islower() and listed.isupper() for own, listed in pairs)


def _in_like_case(new: str, listed: str, written: str) -> str:
    if written == listed:
        return new
    if written.islower():
        return new.lower()
    if written.isupper() and len(written) > 1:
        return new.upper()
    return new[0].upper() + new[1:] if written[0].isupper() else new
