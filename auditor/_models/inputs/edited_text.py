"""Texts for a model that takes nothing else. A unit is a word, and hiding it edits the text itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from auditor._core.example import Example, ModelInputs, Unit
from auditor._core.input_kind import InputKind
from auditor._data import Record
from auditor._models.inputs.words import Words
from auditor._util.words import word_spans

_NAMES = ("text", "pair")
_HIDINGS = {"delete": "deleting them from the text", "mask": "masking them in the text"}


def packed(texts: Sequence[str]) -> ModelInputs:
    """A whole text is one item, so that texts of any lengths share a batch. NumPy would drop a last zero byte."""
    return {
        name: np.array([text.encode(errors="surrogatepass") + b"."]) for name, text in zip(_NAMES, texts, strict=False)
    }


def unpacked(inputs: ModelInputs) -> tuple[str, ...]:
    return tuple(inputs[name].tobytes()[:-1].decode(errors="surrogatepass") for name in _NAMES if name in inputs)


@dataclass(frozen=True)
class EditedText(InputKind):
    mask: str | None = None
    ways: tuple[str, ...] = ("delete",)
    empty: str = ""  # stands for a text with no word left

    nouns = replace(Words.nouns, positions="words")
    blank = Words.blank
    needs = Words.needs

    @property
    def limit(self) -> None:
        return None

    @property
    def hidings(self) -> Mapping[str, str]:
        return {way: _HIDINGS[way] for way in self.ways}

    def preferring(self, hiding: str) -> "EditedText":
        return replace(self, ways=tuple(sorted(self.ways, key=lambda way: way != hiding)))

    def encode(self, record: Record, limit: int) -> Example:
        texts = record.texts[: 1 if record.pair is None else 2]
        spans = [word_spans(text) for text in texts]
        # The longer text of a pair loses its words first.
        shorter = min(*map(len, spans), limit // 2) if len(spans) > 1 else 0
        longest = max(range(len(spans)), key=lambda segment: len(spans[segment]))
        kept = [own[: limit - shorter if segment == longest else shorter] for segment, own in enumerate(spans)]
        read = [
            text if own == whole else text[: own[-1][1] if own else 0]
            for text, own, whole in zip(texts, kept, spans, strict=True)
        ]
        units = tuple(
            Unit(texts[segment][start:end], segment, start, end)
            for segment, own in enumerate(kept)
            for start, end in own
        )
        return Example(record, packed(read), units, np.arange(len(units)), truncated=kept != spans)

    def hidden(self, example: Example, keep: np.ndarray, hiding: str) -> ModelInputs:
        gone = [example.units[number] for number in np.flatnonzero(~keep)]
        return packed(self._edited(unpacked(example.inputs), gone, self.mask if hiding == "mask" else None))

    def baseline(self, example: Example) -> ModelInputs:
        return self.hidden(example, np.zeros(len(example.units), bool), self.ways[0])

    def shifted(self, example: Example, share: float) -> list[ModelInputs]:
        segment, texts = example.units[0].segment, unpacked(example.inputs)
        own = example.only(segment).units
        last = own[-max(1, int(share * len(own))) :]
        moved = self._edited(texts, last, None)
        moved[segment] = f"{self.mask} " * len(last) + moved[segment]
        return [packed(self._edited(texts, last, self.mask)), packed(moved)]

    def without(self, example: Example, units: Sequence[int]) -> Record:
        record = example.record
        text, pair = self._edited(record.texts, [example.units[number] for number in sorted(units)], None)
        return Record(record.row, text, record.pair and pair, columns=record.columns)

    def _edited(self, texts: Sequence[str], gone: Sequence[Unit], mask: str | None) -> list[str]:
        edited = list(texts)
        for segment in {unit.segment for unit in gone}:
            own = [unit for unit in gone if unit.segment == segment]
            edges = [0, *(edge for unit in own for edge in (unit.start, unit.end)), len(texts[segment])]
            pieces = [texts[segment][start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
            edited[segment] = (_closed_up(pieces) or self.empty) if mask is None else _masked(pieces, mask)
        return edited


def _closed_up(pieces: Sequence[str]) -> str:
    """What lay between the deleted words. No two words run together, and one run of spaces stays for each gap."""
    joined, gap = "", ""
    for piece in pieces:
        gap = _wider(gap, piece[: len(piece) - len(piece.lstrip())])
        if words := piece.strip():
            joined += (gap or _between(joined, words)) + words if joined else words
            gap = piece[len(piece.rstrip()) :]
    # The text's own ends stay as they were.
    opening, ending = pieces[0][: len(pieces[0]) - len(pieces[0].lstrip())], pieces[-1][len(pieces[-1].rstrip()) :]
    return joined and opening + joined + ending


def _masked(pieces: Sequence[str], mask: str) -> str:
    joined = pieces[0]
    for piece in pieces[1:]:
        joined += _between(joined, mask) + mask + _between(mask, piece) + piece
    return joined


def _wider(gap: str, other: str) -> str:
    return other if not gap or other.count("\n") > gap.count("\n") else gap


def _between(before: str, after: str) -> str:
    """A space, if the two would otherwise make one word."""
    left, right = before[-2:], after[:2]
    return " " if any(start < len(left) < end for start, end in word_spans(left + right)) else ""
