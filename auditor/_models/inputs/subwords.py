"""A Hugging Face tokenizer. Units come from the text itself, so they are the same for every model."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from auditor._core.example import Example, Unit
from auditor._data import Record
from auditor._hooks.hooked_module import IDS
from auditor._models.inputs.encoders import Span
from auditor._models.inputs.offsets import rules_of, with_offsets
from auditor._util.causes import Cause
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed
from auditor._util.words import word_spans

STRIDE = 128
_LONGEST_WORD = 100
_NO_ROOM = Cause("no-room", "its question leaves no room for a window of the context", "user")


@dataclass(frozen=True)
class SubwordEncoder:
    tokenizer: Any
    limit: int | None
    # Question answering: which of the record's texts is the context. It goes second, and is read in windows.
    context_segment: int | None = None
    stride: int | None = None  # tokens that one window shares with the next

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
        return hashlib.sha256(ascii((vocabulary, rules_of(self.tokenizer))).encode()).hexdigest()

    def encode(self, record: Record, limit: int) -> Example:
        """It is cut here and not by the tokenizer, which would build every pair of the two texts' overflows."""
        segments = self._segments(record)
        if limit <= self.tokenizer.num_special_tokens_to_add(pair=len(segments) > 1):
            raise AuditError(f"--max-length {limit} leaves no room beside the special tokens. Raise it.")
        texts = [record.texts[segment] for segment in segments]
        encoded, offsets, parts = with_offsets(self.tokenizer, texts)
        inputs = {name: np.array(encoded[name], dtype=np.int64) for name in (IDS, "token_type_ids") if name in encoded}

        def example_of(kept: np.ndarray) -> Example:
            unit_of, units = np.full(len(kept), -1), list[Unit]()
            for part, (segment, text) in enumerate(zip(segments, texts, strict=True)):
                positions = np.flatnonzero(parts[kept] == part)
                spans, owners = _words_of_tokens(text, offsets[kept[positions]].tolist())
                if spans:
                    unit_of[positions] = np.array(owners) + len(units)
                    units += [Unit(text[start:end], segment, start, end) for start, end in spans]
            own = {name: values[kept] for name, values in inputs.items()}
            unknown = int(((own[IDS] == self.tokenizer.unk_token_id) & (unit_of >= 0)).sum())
            return Example(record, own, tuple(units), unit_of, unknown=unknown)

        if self.context_segment is None:
            return replace(example_of(self._cut(parts, limit)), truncated=len(parts) > limit)
        first, *later = (replace(example_of(kept), offsets=offsets[kept]) for kept in self._windows(parts, limit))
        return replace(first, windows=tuple(later))

    def as_served(self, example: Example) -> dict[str, list[int]]:
        """All that the tokenizer itself hands to a model."""
        texts = [example.record.texts[segment] for segment in self._segments(example.record)]
        whole = dict(self.tokenizer(*texts, verbose=False))
        if len(whole[IDS]) <= example.length:
            return whole
        return {"attention_mask": [1] * example.length} | {name: ids.tolist() for name, ids in example.inputs.items()}

    def _segments(self, record: Record) -> list[int]:
        return [1, 0] if self.context_segment == 0 else [0] if record.pair is None else [0, 1]

    def _cut(self, parts: np.ndarray, limit: int) -> np.ndarray:
        """The positions that stay when tokens are taken from the longer text first."""
        special, *texts = (np.flatnonzero(parts == part) for part in (-1, 0, 1))
        room = limit - len(special)
        shorter, longer = sorted(texts, key=len)
        sizes = (size := min(len(shorter), room // 2)), room - size
        from_left = self.tokenizer.truncation_side == "left"
        kept = [(own[::-1] if from_left else own)[:most] for own, most in zip((shorter, longer), sizes, strict=True)]
        return np.sort(np.concatenate([special, *kept]))

    def _windows(self, parts: np.ndarray, limit: int) -> Iterator[np.ndarray]:
        if len(parts) <= limit:
            yield np.arange(len(parts))
            return
        context, rest = np.flatnonzero(parts == 1), np.flatnonzero(parts != 1)
        room, shared = limit - len(rest), self.stride
        if shared is None:  # beside a long question, less than usual
            shared = usual if (usual := min(STRIDE, limit // 2)) < room else room // 2
        if not 0 <= shared < room:
            raise ModelFailed(
                f"A question leaves {max(0, room)} of {limit} tokens for its context, and windows share "
                f"{max(0, shared)}. {'Lower --stride' if room > 0 else 'Raise --max-length, or shorten it'}.",
                _NO_ROOM,
            )
        for start in range(0, len(context) - shared, room - shared):
            yield np.sort(np.concatenate([rest, context[start : start + room]]))


def _words_of_tokens(text: str, offsets: list[Span]) -> tuple[list[Span], list[int]]:
    """The words that the tokens cover, merged where one token straddles several, and each token's word."""
    if not offsets:
        return [], []
    near = max(0, offsets[0][0] - _LONGEST_WORD)
    words = [(near + start, near + end) for start, end in word_spans(text[near : offsets[-1][1] + _LONGEST_WORD])]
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
