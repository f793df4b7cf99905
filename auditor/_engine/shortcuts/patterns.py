"""What a shortcut can be: a word, a mark, a phrase, or two of those anywhere in a record."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from auditor._util.splices import Span, find
from auditor._util.words import word_spans

SENTENCE_MARKS = ".,;:!?\"'()“”‘’。，！？、；："


def spans_of(text: str) -> list[Span]:
    """Its words and marks. A name with underscores is one word."""
    return word_spans(text.replace("_", "a"))


def words_of(text: str) -> list[str]:
    return [text[start:end] for start, end in spans_of(text)]


class Part(NamedTuple):
    segment: int
    text: str

    @property
    def words(self) -> list[str]:
        """As a reader would count them: "#1" is one, and a Chinese character is one."""
        pieces = words_of(self.text)
        is_unspaced = " " not in self.text and sum(piece.isalpha() and len(piece) == 1 for piece in pieces) > 1
        return pieces if is_unspaced and not self.text.isascii() else self.text.split()


@dataclass(frozen=True)
class Pattern:
    parts: tuple[Part, ...]
    ordered: bool = False  # the first of two comes before the second

    @classmethod
    def of(cls, *parts: Part, ordered: bool = False) -> "Pattern":
        """One spelling for a pair in either order. The texts of a record have no order to vary."""
        ordered = ordered and len(parts) > 1 and parts[0].segment == parts[1].segment
        return cls(parts if ordered else tuple(sorted(parts)), ordered)

    def __str__(self) -> str:
        return (" ... " if self.ordered else " + ").join(part.text for part in self.parts)

    @cached_property
    def pieces(self) -> frozenset[Part]:
        return frozenset(Part(part.segment, word) for part in self.parts for word in words_of(part.text))

    def places(self, texts: Sequence[str]) -> list[list[Span]]:
        """Each occurrence of each part."""
        return [find(part.text, texts[part.segment]) for part in self.parts]

    def is_in(self, texts: Sequence[str]) -> bool:
        places = self.places(texts)
        return all(places) and (not self.ordered or places[0][0][1] <= places[1][-1][0])


@dataclass(frozen=True)
class Candidate:
    """A pattern that may draw predictions to one class."""

    pattern: Pattern
    label: int
    source: str  # where it was first seen: "data", "train" or "heatmap"
    evidence: float = 0  # in nats: how far it goes with the class in the data, beyond what its own words do
    is_whole: bool = False  # the data never has it in pieces, so it counts as one word
    # As the data has it: how far along the text each part stands, in several texts; and with no space before it.
    positions: tuple[tuple[float, ...], ...] = ()
    attached: bool = False

    @property
    def key(self) -> tuple[Pattern, int]:
        return self.pattern, self.label

    @cached_property
    def halves(self) -> list["Candidate"]:
        """The words of a phrase, or the two of a pair, each to be tried alone. None for one word."""
        parts = self.pattern.parts
        if len(parts) == 1:
            words = parts[0].words
            parts = () if self.is_whole or len(words) < 2 else tuple(Part(parts[0].segment, word) for word in words)
        return [
            Candidate(Pattern.of(part), self.label, self.source, is_whole=True, positions=self._of(number))
            for number, part in enumerate(parts)
        ]

    def _of(self, part: int) -> tuple[tuple[float, ...], ...]:
        return tuple((each[part % len(each)],) for each in self.positions)
