"""`--units` for any model of texts: its words are scored and hidden a sentence or a paragraph at a time."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from auditor._core.example import Example, ModelInputs, Unit
from auditor._core.input_kind import InputKind
from auditor._core.model import Model
from auditor._data import Record
from auditor._models.inputs.words import Words
from auditor._models.loaded import LoadedModel
from auditor._util.errors import AuditError
from auditor._util.nouns import Nouns
from auditor._util.sentences import paragraph_spans, sentence_spans

_SPANS = {"sentence": sentence_spans, "document": paragraph_spans}


def in_larger_units(loaded: LoadedModel, unit: str) -> LoadedModel:
    if loaded.kind.nouns.unit != Words.nouns.unit:
        raise AuditError(f"--units is for texts, and this model reads {loaded.kind.nouns.inputs}. Leave it out.")

    def verified(examples: Sequence[Example], device: torch.device) -> Model:
        """The self-checks edit single words."""
        model = loaded.verified([each.finer or each for each in examples], device)
        if model.traits.task.per_position:
            raise AuditError(f"The task '{model.traits.task.name}' predicts words, so it needs --units word.")
        model.traits = replace(model.traits, kind=LargerUnits(model.traits.kind, unit))
        return model

    return replace(loaded, kind=LargerUnits(loaded.kind, unit), verified=verified)


@dataclass(frozen=True)
class LargerUnits(InputKind):
    words: InputKind
    unit: str

    blank = Words.blank
    needs = "Use smaller --units. A document is a paragraph between blank lines, or one text of a pair."

    @property
    def nouns(self) -> Nouns:  # type: ignore[override]
        return replace(self.words.nouns, unit=self.unit, units=f"{self.unit}s")

    @property
    def limit(self) -> int | None:
        return self.words.limit

    @property
    def hidings(self) -> Mapping[str, str]:
        return self.words.hidings

    @property
    def sha256(self) -> str | None:
        return self.words.sha256

    @property
    def only_segment(self) -> int | None:
        return self.words.only_segment

    @property
    def encoder(self) -> Any:
        return self.words.encoder  # type: ignore[attr-defined]

    def preferring(self, hiding: str) -> InputKind:
        return replace(self, words=self.words.preferring(hiding))

    def encode(self, record: Record, limit: int) -> Example:
        finer = self.words.encode(record, limit)
        starts = [[start for start, _ in _SPANS[self.unit](text)] for text in record.texts]
        edges: dict[tuple[int, int], tuple[int, int]] = {}  # by the segment and the place in it
        places = [(word.segment, max(1, bisect_right(starts[word.segment], word.start))) for word in finer.units]
        for place, word in zip(places, finer.units, strict=True):
            start, end = edges.get(place, (word.start, word.end))
            edges[place] = min(start, word.start), max(end, word.end)
        numbers = {place: number for number, place in enumerate(edges)}
        unit_of = np.array([*(numbers[place] for place in places), -1])[finer.unit_of]
        units = tuple(Unit(record.texts[segment][slice(*span)], segment, *span) for (segment, _), span in edges.items())
        return replace(finer, units=units, unit_of=unit_of, finer=finer)

    def hidden(self, example: Example, keep: np.ndarray, hiding: str) -> ModelInputs:
        return self.words.hidden(_finer(example), _by_word(example, keep), hiding)

    def baseline(self, example: Example) -> ModelInputs:
        return self.words.baseline(example)

    def shifted(self, example: Example, share: float) -> list[ModelInputs]:
        return self.words.shifted(_finer(example), share)

    def without(self, example: Example, units: Sequence[int]) -> Record:
        keep = _by_word(example, ~np.isin(np.arange(len(example.units)), units))
        return self.words.without(_finer(example), np.flatnonzero(~keep).tolist())

    def spelled(self, example: Example) -> list[str]:
        return self.words.spelled(example)

    def variety(self, example: Example, limit: int | None) -> list[Example]:
        return self.words.variety(_finer(example), limit)


def _finer(example: Example) -> Example:
    """With the inputs that it has now, which may have been given noise."""
    assert example.finer is not None
    return replace(example.finer, inputs=example.inputs)


def _by_word(example: Example, keep: np.ndarray) -> np.ndarray:
    finer = _finer(example)
    flags = np.ones(len(finer.units), bool)
    flags[finer.unit_of[example.content]] = keep[example.unit_of[example.content]]
    return flags
