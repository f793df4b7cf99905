"""Cuts an answer into statements, and takes the markers of its citations out of them."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from auditor._core.statement import MOST_STATEMENTS
from auditor._util.sentences import Span, line_spans, sentence_spans

_WORD = r"(?:doc(?:ument)?|source|passage)s?[ _#:.]{0,2}"
_ITEM = r"\d{1,3}(?: ?[-–] ?\d{1,3})?"
_ITEMS = rf"{_ITEM}(?:(?: ?[,;，、] ?| and )(?:{_WORD})?{_ITEM})*"
_ONE = rf"\[ ?\^?(?:{_WORD})?{_ITEMS} ?\](?:\([^()\s]*\))?|【{_ITEMS}(?:†[^】]{{0,40}})?】|\({_WORD}{_ITEMS}\)"
_MARKERS = re.compile(rf"(?:{_ONE})(?:,? ?(?:{_ONE}))*", re.IGNORECASE)
_NUMBERS = re.compile(r"\]\([^()\s]*\)|†[^】]*|(\d+)(?: ?[-–] ?(\d+))?")  # past a link's address, or a label
_LIST_OF_SOURCES = re.compile(
    rf"(?<!\S)[*#_]*(?:source|reference|citation)s?[*_]*:[*_]*[-*\s]+(?=(?:{_ONE}))", re.IGNORECASE
)


class Part(NamedTuple):
    bare: Span  # in the answer without its markers
    served: Span
    cited: tuple[int, ...]


@dataclass(frozen=True)
class Parsed:
    bare: str
    parts: list[Part]
    cites_as_a_whole: bool


def parsed(answer: str, given: Sequence[Sequence[int]]) -> Parsed:
    """`given` are the citations of the data's own column, which go before any markers."""
    listed = _LIST_OF_SOURCES.search(answer)
    body = answer[: listed.start()].rstrip() if listed else answer.rstrip()
    bare, origins, markers = _without_markers(body)
    spans = _statements(bare)
    starts, own = [start for start, _ in spans], [set[int]() for _ in spans]
    served = [[origins[start], origins[end - 1] + 1] for start, end in spans]
    # A marker follows what it supports, unless the answer is written the other way round.
    leads = bool(markers) and not bare[: markers[0][0]].strip() and bool(bare[markers[-1][0] :].strip(" .\n"))
    for place, found in markers if spans else ():
        following = len(bare) - len(bare[place:].lstrip(" "))
        opens_a_line = bare[place - 1 : place] == "\n" and bare[following : following + 1].strip()
        number = max(0, bisect_right(starts, following if leads or opens_a_line else place - 1) - 1)
        own[number].update(_numbers(found[0]))
        served[number] = [min(served[number][0], found.start()), max(served[number][1], found.end())]
    overall = {number for group in given for number in group}
    if len(given) == len(spans) > 1:
        own, overall = list(map(set, given)), set()
    elif set().union(*own) == overall:  # the column only repeats the markers, which say more
        overall = set()
    if listed and not any(own) and not overall:
        overall = {number for found in _MARKERS.finditer(answer, listed.end()) for number in _numbers(found[0])}
    cited = [tuple(sorted(overall or each)) for each in own]
    parts = [Part(span, (first, last), each) for span, (first, last), each in zip(spans, served, cited, strict=True)]
    return Parsed(bare, parts, bool(overall))


def _without_markers(text: str) -> tuple[str, list[int], list[tuple[int, re.Match[str]]]]:
    """Also each character's place in the text, and each marker's place in what is left."""
    origins: list[int] = []
    markers, done = [], 0
    for found in _MARKERS.finditer(text):
        before = text[done : found.start()]
        keeps_its_space = text[found.end() : found.end() + 1].isalnum()
        origins += range(done, done + len(before if keeps_its_space else before.rstrip(" ")))
        markers.append((len(origins), found))
        opens = not origins or text[origins[-1]] == "\n"
        done = found.end() + (opens and text[found.end() : found.end() + 1] == " ")
    origins += range(done, len(text))
    return "".join(text[at] for at in origins).rstrip(), origins, markers


def _numbers(markers: str) -> list[int]:
    ranges = (sorted((int(first), int(last or first))) for first, last in _NUMBERS.findall(markers) if first)
    return [number for first, last in ranges for number in range(first, last + 1)]


def _statements(text: str) -> list[Span]:
    """A line of a list is one too. What has no word or number joins a neighbour."""
    spans = [(at + start, at + end) for at, to in line_spans(text) for start, end in sentence_spans(text[at:to])]
    starts = [start for start, end in spans if any(map(str.isalnum, text[start:end]))][:MOST_STATEMENTS]
    edges = [spans[0][0], *starts[1:], len(text)] if starts else []
    return [(start, start + len(text[start:end].rstrip())) for start, end in pairwise(edges)]
