"""Finds where in a record's texts a list of tokens or words stands."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

from auditor._util.words import word_spans

Place = tuple[int, int, int]  # segment, start, end
_Run = tuple[int, int]  # of folded characters

_ADDED = re.compile(r"[\[<]\|?/?(cls|sep|pad|s|bos|eos|sos|endoftext|(begin|end)_of_text)\|?[\]>]", re.IGNORECASE)
_STAND_IN = re.compile(r"\[[A-Z_]+\]|<[a-zA-Z_]+>")  # for text that the vocabulary lacks
_PIECE_MARK = re.compile(r"^##(?=.)|^[▁Ġ]+|(?<=.)(@@|</w>)$")
_ONE_BYTE = re.compile(r"<0x([0-9A-F]{2})>")
_VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
# GPT-2 and its kin spell each byte as a visible character.
_BYTES = {chr(byte): byte for byte in _VISIBLE} | {
    chr(256 + at): byte for at, byte in enumerate(sorted(set(range(256)) - set(_VISIBLE)))
}
_MOST_MISSED_PIECES = 0.1
_CONTINUED = "\0"


@dataclass(frozen=True)
class Alignment:
    places: list[list[Place]]  # of each token
    words: int  # the tokens that should have a place
    missed: int  # those of them that have none


def letters_of(tokens: Sequence[str]) -> str:
    """The same for a text and for all of its tokens."""
    joined = "".join(_PIECE_MARK.sub("", token) for token in tokens if not _ADDED.fullmatch(token))
    return "".join(filter(str.isalnum, _folded(joined)))


def align(tokens: Sequence[str], texts: Sequence[tuple[int, str]]) -> Alignment:
    """Tokens that spell the text out keep their order. Any others are words, each standing wherever it occurs."""
    has_pieces = any(_PIECE_MARK.search(token) or _ADDED.fullmatch(token) for token in tokens)
    orders = [_Text(texts), *([_Text(texts[::-1])] if len(texts) > 1 else [])]
    in_order = [text.in_order(spelling) for text in orders for spelling in _spellings(tokens)]
    best, is_whole = min(in_order, key=lambda found: found[0].missed)
    if has_pieces and best.missed <= _MOST_MISSED_PIECES * best.words:
        return best
    if not best.missed and (is_whole or len(set(tokens)) < len(tokens)):
        return best
    return orders[0].anywhere([_PIECE_MARK.sub("", token) for token in tokens])


def _spellings(tokens: Sequence[str]) -> list[list[str]]:
    """Without the marks of pieces; and decoded, if they may be bytes."""
    bare = [_PIECE_MARK.sub("", token) for token in tokens]
    if any(map(_ONE_BYTE.fullmatch, tokens)):
        return [_decoded([bytes.fromhex(one[1]) if (one := _ONE_BYTE.fullmatch(t)) else t.encode() for t in bare])]
    if not (joined := "".join(tokens)).isascii() and all(character in _BYTES for character in joined):
        return [bare, _decoded([bytes(_BYTES[character] for character in token) for token in tokens])]
    return [bare]


def _decoded(pieces: Sequence[bytes]) -> list[str]:
    """A piece that ends inside a character is `_CONTINUED`, and shares the place of the one that completes it."""
    tokens, waiting = [], b""
    for piece in pieces:
        try:
            tokens.append((waiting + piece).decode())
            waiting = b""
        except UnicodeDecodeError:
            tokens.append(_CONTINUED)
            waiting += piece
    return tokens


@cache
def _fold(character: str) -> str:
    """Tokenizers change case and accents, and drop what is invisible."""
    parts = unicodedata.normalize("NFKD", character.casefold())
    return "".join(
        part for part in parts if not part.isspace() and unicodedata.category(part) not in ("Mn", "Cc", "Cf")
    )


def _folded(text: str) -> str:
    return "".join(map(_fold, text))


class _Text:
    def __init__(self, texts: Sequence[tuple[int, str]]) -> None:
        self._texts = dict(texts)
        self._flat = "".join(_folded(text) for _, text in texts)
        self._origin = [(segment, at) for segment, text in texts for at, each in enumerate(text) for _ in _fold(each)]

    def in_order(self, tokens: Sequence[str]) -> tuple[Alignment, bool]:
        """And whether they reach the end of the text."""
        flat, places = self._flat, [list[Place]() for _ in tokens]
        cursor = words = missed = 0
        unknown: list[int] = []  # tokens that stand for whatever lies before the next one
        is_lost = False
        for number, token in enumerate(tokens):
            if not (wanted := _folded(token)):
                continue
            at = self._next(wanted, cursor)
            if at < 0 and (_ADDED.fullmatch(token) or _STAND_IN.fullmatch(token)):
                unknown += [] if _ADDED.fullmatch(token) else [number]
                continue
            if unknown and at <= cursor:
                at = self._next_word(wanted, cursor + 1)
            elif is_lost and at < 0:
                at = self._next_word(wanted, cursor)
            words += 1
            if is_lost := at < 0:
                missed += 1
                continue
            self._share(places, unknown, (cursor, at))
            places[number], cursor, unknown = self._places((at, at + len(wanted))), at + len(wanted), []
        if unknown and len(last := self._words_in((cursor, len(flat)))) >= len(unknown):
            self._share(places, unknown, (cursor, cursor := last[len(unknown) - 1][1]))
        for number in reversed(range(len(tokens) - 1)):
            if tokens[number] == _CONTINUED:
                places[number] = places[number + 1]
        return Alignment(places, words, missed), not any(map(str.isalnum, flat[cursor:]))

    def anywhere(self, tokens: Sequence[str]) -> Alignment:
        """LIME tells "Good" from "good", and a vectorizer lower-cases both."""
        places, listed = [list[Place]() for _ in tokens], defaultdict(list)
        for number, token in enumerate(tokens):
            if _folded(token) and not _ADDED.fullmatch(token) and not _STAND_IN.fullmatch(token):
                listed[token.strip()].append(number)
        has_capitals = any(word != word.lower() for word in listed)
        words = missed = 0
        for word, numbers in listed.items():
            found = self._occurrences(word)
            exact = [place for place in found if self._texts[place[0]][place[1] : place[2]] == word]
            found = (exact or found) if has_capitals else found
            if not found and all(parts := [self._occurrences(part) for part in word.split() if _folded(part)]):
                found = [place for part in parts for place in part]  # an n-gram may bridge words that were dropped
            for number, own in zip(numbers, [found] if len(numbers) == 1 else ([each] for each in found), strict=False):
                places[number] = own
            words += len(numbers)
            missed += sum(not places[number] for number in numbers)
        return Alignment(places, words, missed)

    def _next(self, wanted: str, cursor: int) -> int:
        """Only marks may be passed over."""
        while not self._flat.startswith(wanted, cursor):
            if cursor >= len(self._flat) or self._flat[cursor].isalnum():
                return -1
            cursor += 1
        return cursor

    def _next_word(self, wanted: str, cursor: int) -> int:
        at = self._flat.find(wanted, cursor)
        while at >= 0 and at not in self._edges:
            at = self._flat.find(wanted, at + 1)
        return at

    def _occurrences(self, word: str) -> list[Place]:
        wanted, found, at = _folded(word), [], -1
        while (at := self._next_word(wanted, at + 1)) >= 0:
            (segment, start, end), *others = self._places((at, at + len(wanted)))
            is_one = len(self._texts[segment][start:end].split()) == len(word.split()) and not others
            found += [(segment, start, end)] if is_one and at + len(wanted) in self._edges else []
        return found

    def _share(self, places: list[list[Place]], unknown: Sequence[int], gap: _Run) -> None:
        words = self._words_in(gap) if len(unknown) > 1 else []
        for number, run in zip(unknown, words if len(words) == len(unknown) else [gap] * len(unknown), strict=True):
            places[number] = self._places(run)

    def _words_in(self, gap: _Run) -> list[_Run]:
        edges = sorted({*gap, *(edge for edge in self._edges if gap[0] < edge < gap[1])})
        return list(pairwise(edges))

    def _places(self, run: _Run) -> list[Place]:
        """More than one only if it runs from one text into the other."""
        by_segment = defaultdict(list)
        for segment, at in self._origin[run[0] : run[1]]:
            by_segment[segment].append(at)
        return [(segment, own[0], own[-1] + 1) for segment, own in by_segment.items()]

    @cached_property
    def _edges(self) -> set[int]:
        """Where a word may begin or end. Many tokenizers also split at an apostrophe."""
        starts = {(segment, start) for segment, text in self._texts.items() for start, _ in word_spans(text)}
        flat = self._flat
        return {
            at
            for at, origin in enumerate(self._origin)
            if not at or (origin != self._origin[at - 1] and (origin in starts or not flat[at - 1 : at + 1].isalnum()))
        } | {len(flat)}
