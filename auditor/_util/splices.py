"""Finds phrases in a text, and puts them in or takes them out as a writer would, in any script."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from auditor._util.words import word_spans

Span = tuple[int, int]
_FEW_SPACES = 0.25  # for each word. A text with fewer is written without them
_SPACE_AHEAD = re.compile(r"(?<=\S)(?=\s|\Z)")


class Splice(NamedTuple):
    """`text` takes the place of some characters, or of none, in a record's text (segment 0) or its pair (1)."""

    segment: int
    start: int
    end: int
    text: str


def spliced(texts: Sequence[str], splices: Iterable[Splice]) -> tuple[str, ...]:
    """Insertions at one place keep their order."""
    pieces: list[list[str]] = [[] for _ in texts]
    done = [0] * len(texts)
    for segment, start, end, text in sorted(splices, key=lambda each: each[:3]):
        pieces[segment] += [texts[segment][done[segment] : start], text]
        done[segment] = max(done[segment], end)
    return tuple("".join(own) + text[at:] for own, text, at in zip(pieces, texts, done, strict=True))


def find(phrase: str, text: str, any_case: bool = False) -> list[Span]:
    """Where it stands as whole words. "he" is in "he's", and "s" is not."""
    if not any_case and " " not in phrase and phrase not in text:
        return []
    return [
        match.span()
        for match in _finder(phrase, any_case).finditer(text)
        if not _splits_a_word(text, match.start()) and not joins(match[0], text[match.end() : match.end() + 1])
    ]


def joins(before: str, after: str) -> bool:
    """Whether the two would run together into one word."""
    return bool(before and after) and _are_one_word(before[-1], after[0])


def gaps(text: str) -> list[int]:
    """Where a word could go: the start, and the end of each word."""
    return [0, *_word_ends(text)[0]]


def insertions(text: str, segment: int, placed: Sequence[tuple[int, str]], attached: bool = False) -> list[Splice]:
    """`placed` has a gap for each phrase. One that is `attached` follows a word with no space, as a comma does."""
    space, made = " " * _word_ends(text)[1], list[Splice]()
    for at, phrase in sorted(placed, key=lambda each: each[0]):
        before = made[-1].text if made and made[-1].start == at else text[:at]
        left = " " if joins(before, phrase) else space * (at > 0 and not attached)
        right = " " if joins(phrase, text[at : at + 1]) else space * (at == 0)
        made.append(Splice(segment, at, at, left + phrase + right))
    return made


def removal(text: str, segment: int, span: Span) -> Splice:
    """One space goes with it, and no two words run together."""
    start, end = span
    before, after = text[start - 1 : start] if start else "", text[end : end + 1]
    if before == " " and not after.isalnum():
        return Splice(segment, start - 1, end, "")
    if not before and after == " ":
        return Splice(segment, start, end + 1, "")
    return Splice(segment, start, end, " " * joins(before, after))


@lru_cache(maxsize=4096)
def _finder(phrase: str, any_case: bool) -> re.Pattern[str]:
    pattern = r"\s+".join(re.sub("['’]", "['’]", re.escape(word)) for word in phrase.split())
    return re.compile(pattern, re.IGNORECASE if any_case else 0)


@lru_cache(maxsize=65_536)
def _are_one_word(left: str, right: str) -> bool:
    return len(word_spans(both := (left + right).replace("_", "a"))) == 1 and not any(map(str.isspace, both))


def _splits_a_word(text: str, at: int) -> bool:
    before = text[max(0, at - 2) : at]
    return joins(before[:-1] if before.endswith(("'", "’")) else before, text[at : at + 1])


@lru_cache(maxsize=4096)
def _word_ends(text: str) -> tuple[list[int], bool]:
    """And whether spaces part the words."""
    spaced, every = [match.start() for match in _SPACE_AHEAD.finditer(text)], word_spans(text)
    is_spaced = len(spaced) - 1 >= _FEW_SPACES * (len(every) - 1) or text.isascii()
    return (spaced, True) if is_spaced else ([end for _, end in every], False)
