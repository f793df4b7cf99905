"""One source's heatmaps, and what they say of the model that they were made for."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from auditor._data.records.heatmap_rules import ScoredSpan

ClassName = str | int  # as data would spell it; or the number of the model's output
ByClass = dict[ClassName | None, list[ScoredSpan]]  # None where the class is not stated


class Caption(str):
    """Text that a library shows in a class's place. It may be anything, so it counts only if it names a class."""


@dataclass(frozen=True)
class Claim:
    """What a heatmap says that the model gave for its record."""

    prediction: ClassName | None = None
    outputs: Mapping[ClassName | None, float] = field(default_factory=dict)  # of the function that was explained
    start: int | None = None  # of the entity or the answer that was explained


@dataclass(frozen=True)
class TokenScores:
    """A heatmap whose places in its record are yet to be found."""

    tokens: list[str] | None  # None: those of the model's own tokenizer
    scores: Mapping[ClassName | None, np.ndarray]
    row: int | None = None
    segment: int | None = None
    claim: Claim = Claim()


@dataclass(frozen=True)
class Heatmaps:
    name: str
    sha256: str
    by_class: Mapping[int, ByClass]  # by row
    claims: Mapping[int, Claim] = field(default_factory=dict)  # by row
    models: frozenset[str] = frozenset()  # the hashes that they state
    notes: tuple[str, ...] = ()
    own_offsets: bool = False  # the user gave them, so they may be wrong
    states_signs: bool = False  # its scores claim a direction, even if none is negative
    by_position: bool = False  # spans count the model's tokens, until it is loaded
    summed_widths: frozenset[int] = frozenset()  # where a token had several numbers, how many
    empty_rows: frozenset[int] = frozenset()  # stated to have nothing to score

    @cached_property
    def by_row(self) -> dict[int, list[ScoredSpan]]:
        """One heatmap for each record, of whichever class."""
        return {row: own[min(own, key=str)] for row, own in self.by_class.items()}

    @cached_property
    def signed(self) -> bool:
        """Some score is negative, so the scores claim a direction."""
        scores = (span.score for own in self.by_class.values() for spans in own.values() for span in spans)
        return self.states_signs or any(score < 0 for score in scores)

    @property
    def states_classes(self) -> bool:
        return all(None not in own for own in self.by_class.values())

    def explaining(self, row: int, prediction: str, of_two: bool) -> tuple[list[ScoredSpan], int] | None:
        """The record's heatmap, with the sign that turns it towards the prediction; None if it explains another class.

        Of two classes, evidence for one is evidence against the other.
        """
        own = self.by_class[row]
        for name in (prediction, None):
            if name in own:
                return own[name], 1
        return (self.by_row[row], -1 if self.signed else 1) if of_two else None


Supplied = Mapping[str, Heatmaps]  # by the name of the method that each is audited as


def sha256_of_all(supplied: Supplied) -> str | None:
    hashes = [each.sha256 for each in supplied.values()]
    return hashlib.sha256(" ".join(hashes).encode()).hexdigest() if len(hashes) > 1 else next(iter(hashes), None)
