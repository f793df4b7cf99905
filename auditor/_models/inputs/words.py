"""Texts. A unit is a word, and hiding it changes the ids, not the text."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from auditor._core.example import Example, ModelInputs
from auditor._core.input_kind import InputKind
from auditor._data import Record
from auditor._hooks.hooked_module import BLANK, IDS
from auditor._models.data_shape import DataShape, NeedsPairs
from auditor._models.inputs.columns import COLUMNS, packed
from auditor._models.inputs.encoders import HELD, Encoder, TwoTextEncoder
from auditor._models.inputs.padding import Padding
from auditor._models.inputs.subwords import SubwordEncoder
from auditor._util.causes import Cause
from auditor._util.errors import AuditError
from auditor._util.nouns import Nouns

_HIDINGS = {"delete": "deleting", "mask": "masking"}
# The checks at load need a variety of tokens, which a very short input lacks.
_FILLER = "the a of and to in is it was not good bad , . ! ? 1 2 的 是 不 好 ， 。"
_FEW_TOKENS = 8


@dataclass(frozen=True)
class Words(InputKind):
    encoder: Encoder
    ways: tuple[str, ...] = tuple(_HIDINGS)
    mask_id: int | None = None  # None zeroes the embeddings instead
    baseline_id: int | None = None
    empty: tuple[int, bool] = (0, False)  # arguments of `one_token`
    padding: Padding | None = None
    columns: tuple[str, ...] = ()
    blank_id: int | None = None  # goes under a zeroed embedding, since a rule on some rare id would still see that

    nouns = Nouns("text", "word", "words", "texts", "tokens")
    blank = Cause("blank", "it has no text", "user")
    needs = (
        "An audit needs texts of two words or more; if the wrong column was read, name the right one with --text-field."
    )

    @property
    def limit(self) -> int | None:
        return min(filter(None, (self.encoder.limit, self.padding.length if self.padding else 0)), default=None)

    @property
    def hidings(self) -> Mapping[str, str]:
        return {way: _HIDINGS[way] for way in self.ways}

    @property
    def sha256(self) -> str | None:
        return self.encoder.sha256

    @property
    def only_segment(self) -> int | None:
        return self.encoder.explained if isinstance(self.encoder, TwoTextEncoder) else None

    def preferring(self, hiding: str) -> "Words":
        return replace(self, ways=tuple(sorted(self.ways, key=lambda way: way != hiding)))

    def encode(self, record: Record, limit: int) -> Example:
        example = self.encoder.encode(record, limit)
        if self.columns:
            example = replace(example, inputs=example.inputs | {COLUMNS: packed(record, self.columns)})
        return self.padding.of_example(example) if self.padding else example

    def hidden(self, example: Example, keep: np.ndarray, hiding: str) -> ModelInputs:
        kept = np.append(keep, True)[example.unit_of]  # a special token's -1 picks the added True
        if hiding == "mask":
            return example.inputs if kept.all() else self._masked(example.inputs, ~kept)
        inputs = at_positions(example.inputs, kept) if kept.any() else one_token(example.inputs, *self.empty)
        return self.padding.of_inputs(inputs) if self.padding else inputs

    def baseline(self, example: Example) -> ModelInputs:
        return masked(example.inputs, example.unit_of >= 0, self.baseline_id)

    def shifted(self, example: Example, share: float) -> list[ModelInputs]:
        own, order = example.only(example.units[0].segment).content, np.arange(example.length)
        count = max(1, int(share * len(own)))
        hidden = self._masked(example.inputs, np.isin(order, own[-count:]))
        order[own] = np.roll(own, count)
        return [hidden, at_positions(hidden, order)]

    def without(self, example: Example, units: Sequence[int]) -> Record:
        record, texts = example.record, list(example.record.texts)
        for unit in sorted((example.units[number] for number in units), key=lambda unit: -unit.start):
            before, after = texts[unit.segment][: unit.start], texts[unit.segment][unit.end :]
            # One space goes with it, if that joins no words.
            texts[unit.segment] = before + (after.removeprefix(" ") if before[-1:] in ("", " ") else after)
        first, second = texts[0].rstrip(" "), record.pair and texts[1].rstrip(" ")
        return Record(record.row, first, second, columns=record.columns, given=record.given)

    def spelled(self, example: Example) -> list[str]:
        tokenizer = getattr(getattr(self.encoder, "first", self.encoder), "tokenizer", None)
        return [tokenizer.decode([each]).strip() if tokenizer else "" for each in example.inputs[IDS].tolist()]

    def variety(self, example: Example, limit: int | None) -> list[Example]:
        if len({unit.text for unit in example.units}) - example.unknown < _FEW_TOKENS:
            with suppress(AuditError, LookupError):  # a user's vocabulary may refuse words that it lacks
                return [self.read(replace(example.record, text=_FILLER), limit)]
        return []

    def _masked(self, inputs: ModelInputs, positions: np.ndarray) -> ModelInputs:
        if self.mask_id is None and self.blank_id is not None:
            inputs = masked(inputs, positions, self.blank_id)
        return masked(inputs, positions, self.mask_id)

    def refuse_other_data(self, shape: DataShape, needs_pairs: bool = False) -> None:
        shape.refuse_sources()
        dataset = shape.dataset
        if dataset and dataset.kind != self.nouns.kind:
            raise AuditError(
                f"{dataset.name} holds time series, and the model reads text. Name a column of texts with "
                "--text-field, or load a time series model with auditor.wrap_series."
            )
        if not shape.pairs and (needs_pairs or isinstance(self.encoder, TwoTextEncoder)):
            if not dataset:
                raise NeedsPairs("The model reads two texts. Give both, each in its own quotes.")
            raise AuditError(
                "The model reads two texts, and the data gave one. Name the other with --pair-field; or, if `call` "
                "takes another kind of cell, name its column in auditor.wrap with `columns=`."
            )
        if dataset and dataset.other_texts and not shape.pairs and isinstance(self.encoder, SubwordEncoder):
            text = f"--text-field {shlex.quote(str(dataset.fields.text).removeprefix('column '))}"
            raise AuditError(
                f"{dataset.name} has a second column of text, and the model can read one text or a pair. "
                f"Say which it is served: {text} --pair-field {dataset.other_texts[0]}, or {text} alone."
            )
        if shape.pairs and not isinstance(self.encoder, SubwordEncoder | TwoTextEncoder):
            if not dataset:
                raise AuditError("The model reads one text, and two were given. Put the whole text in quotes.")
            raise AuditError(
                "The data holds pairs of texts, and the model reads one. Choose it with --text-field. "
                "In a loader, `call` takes the second text as a third argument."
            )


def at_positions(inputs: ModelInputs, positions: np.ndarray) -> ModelInputs:
    return {name: values if name in HELD else values[positions] for name, values in inputs.items()}


def one_token(inputs: ModelInputs, token: int, blank: bool) -> ModelInputs:
    """Stands in for an empty input, on which most modules raise."""
    single = {**at_positions(inputs, np.zeros(1, dtype=int)), IDS: np.array([token])}
    return {**single, BLANK: np.ones(1, dtype=bool)} if blank else single


def masked(inputs: ModelInputs, positions: np.ndarray, mask_id: int | None) -> ModelInputs:
    if mask_id is None:
        return {**inputs, BLANK: positions}
    return {**inputs, IDS: np.where(positions, mask_id, inputs[IDS])}
