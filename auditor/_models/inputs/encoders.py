"""From a record to ids, and to the words that those ids stand for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from auditor._core.example import NOISE, Example, Unit
from auditor._data import Record
from auditor._hooks.hooked_module import IDS
from auditor._models.inputs.columns import COLUMNS
from auditor._util.words import word_spans

PAIR_IDS = "pair_ids"  # a second text that has its own ids and is never hidden
HELD = (PAIR_IDS, COLUMNS, NOISE)  # the inputs that do not have an entry for each position
Span = tuple[int, int]


class Encoder(Protocol):
    @property
    def limit(self) -> int | None: ...
    @property
    def mask_id(self) -> int | None: ...
    @property
    def pad_id(self) -> int | None: ...
    @property
    def sha256(self) -> str | None: ...

    def encode(self, record: Record, limit: int) -> Example: ...


@dataclass(frozen=True)
class WordEncoder:
    """One id per word. `split` gives each token with its place in the text, or None if it is special.

    A token that could not be placed has an empty span, and is shown as itself.
    """

    split: Callable[[str], list[tuple[str, Span | None]]]
    vocab: Callable[[str], int]
    unknown_ids: range = range(0)
    pad_id: int | None = None
    limit: int | None = None
    sha256: str | None = None
    mask_id: int | None = None

    def encode(self, record: Record, limit: int) -> Example:
        tokens = self.split(record.text)
        room = limit - sum(span is None for _, span in tokens)
        kept: list[str] = []
        units: list[Unit] = []
        unit_of = []
        for token, span in tokens:
            if span is None or len(units) < room:
                kept.append(token)
                unit_of.append(-1 if span is None else len(units))
                if span is not None:
                    units.append(Unit(record.text[span[0] : span[1]] or token, 0, *span))
        ids = np.array([self.vocab(token) for token in kept], dtype=np.int64)
        unknown = [token for token, number in zip(kept, ids.tolist(), strict=True) if number in self.unknown_ids]
        return Example(
            record,
            {IDS: ids},
            tuple(units),
            np.array(unit_of, dtype=np.int64),
            truncated=len(kept) < len(tokens),
            unknown=len(unknown),
            miscased=sum(self.vocab(token.lower()) not in self.unknown_ids for token in unknown),
        )


def own_words(text: str) -> list[tuple[str, Span | None]]:
    return [(text[start:end], (start, end)) for start, end in word_spans(text)]


@dataclass(frozen=True)
class TwoTextEncoder:
    """For a model that reads a second text apart from the one explained."""

    first: Encoder
    second: Encoder
    explained: int = 0  # the segment that `first` reads

    @property
    def limit(self) -> int | None:
        return self.first.limit

    @property
    def mask_id(self) -> int | None:
        return self.first.mask_id

    @property
    def pad_id(self) -> int | None:
        return self.first.pad_id

    @property
    def sha256(self) -> str | None:
        return self.first.sha256

    def encode(self, record: Record, limit: int) -> Example:
        example = self.first.encode(Record(record.row, record.texts[self.explained]), limit)
        pair = self.second.encode(Record(record.row, record.texts[1 - self.explained]), limit)
        return replace(
            example,
            record=record,
            units=tuple(replace(unit, segment=1) for unit in example.units) if self.explained else example.units,
            inputs={**example.inputs, PAIR_IDS: pair.inputs[IDS]},
            truncated=example.truncated or pair.truncated,
        )
