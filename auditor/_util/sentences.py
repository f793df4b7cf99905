"""Cuts a text into sentences, lines or paragraphs. Each is a span without the space around it."""

import re
from collections.abc import Iterable

from sentencex import get_sentence_boundaries

Span = tuple[int, int]


def sentence_spans(text: str) -> list[Span]:
    """English rules know the full stops of other scripts too; they add English abbreviations."""
    return _trimmed(text, ((each["start_index"], each["end_index"]) for each in get_sentence_boundaries("en", text)))


def line_spans(text: str) -> list[Span]:
    return _trimmed(text, (found.span() for found in re.finditer(r".+", text)))


def paragraph_spans(text: str) -> list[Span]:
    edges = [0, *(edge for gap in re.finditer(r"\n[ \t\r]*\n", text) for edge in gap.span()), len(text)]
    return _trimmed(text, zip(edges[::2], edges[1::2], strict=True))


def trimmed(text: str, start: int, end: int) -> Span:
    start += len(text[start:end]) - len(text[start:end].lstrip())
    return start, start + len(text[start:end].rstrip())


def _trimmed(text: str, spans: Iterable[Span]) -> list[Span]:
    return [(start, end) for start, end in (trimmed(text, *span) for span in spans) if start < end]
