"""From a record to ids, and to the words that those ids stand for."""

import hashlib
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from auditor._core.example import Example, Unit
from auditor._data import Record
from auditor._hooks.hooked_module import IDS
from auditor._util.errors import AuditError
from auditor._util.words import word_spans

PAIR_IDS = "pair_ids"  # a second text that has its own ids and is never hidden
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
    """One id per word. `split` gives each token with its place in the text, or None if it is special."""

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
                    units.append(Unit(record.text[span[0] : span[1]], 0, *span))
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


@dataclass(frozen=True)
class SubwordEncoder:
    """A Hugging Face tokenizer. Units come from the text itself, so they are the same for every model."""

    tokenizer: Any
    limit: int | None
    # Question answering: which of the record's texts is the context. It goes second, and only it is cut.
    context_segment: int | None = None

    def __post_init__(self) -> None:
        if not getattr(self.tokenizer, "is_fast", False):
            raise AuditError(
                f"{type(self.tokenizer).__name__} gives no character offsets, so its tokens cannot be matched "
                "to words. Use a tokenizer that has a tokenizer.json."
            )

    @property
    def mask_id(self) -> int | None:
        return self.tokenizer.mask_token_id

    @property
    def pad_id(self) -> int | None:
        pad = self.tokenizer.pad_token_id
        return self.tokenizer.eos_token_id if pad is None else pad

    @property
    def sha256(self) -> str:
        vocabulary = sorted(self.tokenizer.get_vocab().items())
        backend = self.tokenizer.backend_tokenizer
        steps = (backend.normalizer, backend.pre_tokenizer)
        rules = [step.__getstate__() for step in steps if step is not None]
        return hashlib.sha256(ascii((vocabulary, rules)).encode()).hexdigest()

    def encode(self, record: Record, limit: int) -> Example:
        texts = [record.text] if record.pair is None else [record.text, record.pair]
        segments = [1, 0] if self.context_segment == 0 else list(range(len(texts)))
        ordered = [texts[segment] for segment in segments]
        if limit <= self.tokenizer.num_special_tokens_to_add(pair=len(texts) > 1):
            raise AuditError(f"--max-length {limit} leaves no room beside the special tokens. Raise it.")
        options = {"return_offsets_mapping": True, "verbose": False}
        encoded = self.tokenizer(*ordered, truncation=False, **options)
        truncated = len(encoded[IDS]) > limit
        if truncated:
            room = limit - sum(part != 1 for part in encoded.sequence_ids())
            strategy = "only_second" if self.context_segment is not None and room > 0 else "longest_first"
            encoded = self.tokenizer(*ordered, truncation=strategy, max_length=limit, **options)

        # By sequence, not by id: a literal "[SEP]" or an unknown word in the text is a unit like any other.
        parts = np.array([-1 if part is None else part for part in encoded.sequence_ids()], dtype=np.int64)
        unit_of = np.full(len(parts), -1)
        units: list[Unit] = []
        for part, (segment, text) in enumerate(zip(segments, ordered, strict=True)):
            positions = np.flatnonzero(parts == part)
            spans, owners = _words_of_tokens(text, [encoded["offset_mapping"][at] for at in positions])
            if spans:
                unit_of[positions] = np.array(owners) + len(units)
                units += [Unit(text[start:end], segment, start, end) for start, end in spans]
        names = [name for name in (IDS, "token_type_ids") if name in encoded]
        inputs = {name: np.array(encoded[name], dtype=np.int64) for name in names}
        unknown = int(((inputs[IDS] == self.tokenizer.unk_token_id) & (unit_of >= 0)).sum())
        return Example(record, inputs, tuple(units), unit_of, truncated, unknown)


def _words_of_tokens(text: str, offsets: list[Span]) -> tuple[list[Span], list[int]]:
    """The words that the tokens cover, merged where one token straddles several, and each token's word."""
    words = word_spans(text[: offsets[-1][1] + 100]) if offsets else []
    if not words:
        return [], []
    ends = [end for _, end in words]
    covered: list[list[int]] = []  # the first and last word of each unit
    owners = []
    for start, end in offsets:
        # A token of spaces alone goes with the word after it.
        first = last = min(bisect_right(ends, start), len(words) - 1)
        while last + 1 < len(words) and words[last + 1][0] < end:
            last += 1
        if covered and first <= covered[-1][1]:
            covered[-1][1] = max(last, covered[-1][1])
        else:
            covered.append([first, last])
        owners.append(len(covered) - 1)
    return [(words[first][0], words[last][1]) for first, last in covered], owners
