"""A generator's prompt. A unit is a part of its sources; the instruction and the question are held fixed."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from auditor._core.example import Example, ModelInputs, Unit
from auditor._core.input_kind import InputKind
from auditor._core.probe import TOO_LONG
from auditor._core.statement import Answer, Said
from auditor._data import Record
from auditor._data.sourced import KIND, SourcedRecord, sourced
from auditor._hooks.hooked_module import BLANK, IDS
from auditor._models.generators.citing import parsed
from auditor._models.generators.prompt import Prompter
from auditor._models.inputs.offsets import rules_of, with_offsets
from auditor._util.causes import Cause
from auditor._util.errors import AuditError
from auditor._util.nouns import Nouns
from auditor._util.sentences import sentence_spans, trimmed
from auditor._util.words import word_spans

_UNRELATED = "This page was left blank on purpose. Its margins are wide, and its paper is plain."
_LEAD = 48  # characters of the prompt's end, which may change how the answer's start is spelled
_LONGEST_ANSWER = 16_000  # characters. Each of its tokens has a logit for every word of the vocabulary
EMPTY_ANSWER = Cause("empty-answer", "its answer is empty", "user")


@dataclass(frozen=True)
class Sources(InputKind):
    tokenizer: Any
    prompter: Prompter
    unit: str
    positions: int | None  # that the model has; None if its positions are relative
    is_causal: bool  # the answer shares them with the prompt
    longest_answer: int

    parents = "documents"
    narrows = True
    blank = Cause("blank", "it has no sources", "user")
    needs = "Give each question several documents, or use smaller --units."

    @property
    def nouns(self) -> Nouns:  # type: ignore[override]
        return Nouns(KIND, self.unit, f"{self.unit}s", "contexts", "tokens")

    @property
    def limit(self) -> int | None:
        return self.positions

    @property
    def hidings(self) -> Mapping[str, str]:
        return {"delete": "deleting"}

    @property
    def sha256(self) -> str:
        vocabulary = sorted(self.tokenizer.get_vocab().items())
        return hashlib.sha256(ascii((vocabulary, rules_of(self.tokenizer))).encode()).hexdigest()

    def cut_at(self, max_length: int | None) -> int | None:
        """Where a server would cut is not known, so nothing is cut unless the user says."""
        return super().cut_at(max_length) if max_length else None

    def encode(self, record: Record, limit: int) -> Example:
        record = sourced(record)
        prompt, (spans, documents) = self.prompter.prompt(record), self._spans(record)
        ids, offsets = self._tokens(prompt.text, adds_special=not self.prompter.has_special_tokens)
        owners = np.full(len(prompt.text) + 1, -1)
        starts = np.array([start for start, _ in spans])
        for first, last, origin in prompt.places:
            owners[first:last] = np.searchsorted(starts, np.arange(origin, origin + last - first), "right") - 1
        # By its first visible character, since a token may begin with a space and end with the template's newline.
        visible = [start + max(0, end - start - len(prompt.text[start:end].lstrip() or " ")) for start, end in offsets]
        unit_of = np.where(offsets[:, 1] > 0, owners[visible], -1)

        content, excess = np.flatnonzero(unit_of >= 0), len(ids) - self._room(record, prompt.text, limit)
        if excess > 0:  # the last sources go, and never the question
            stays = ~np.isin(np.arange(len(ids)), content[max(1, len(content) - excess) :])
            if stays.sum() > limit:
                raise AuditError(f"--max-length {limit} leaves no room for the sources beside the question. Raise it.")
            ids, unit_of = ids[stays], unit_of[stays]
        read = np.unique(unit_of[unit_of >= 0])
        return Example(
            record,
            {IDS: ids},
            tuple(Unit(record.text[slice(*spans[at])], 0, *spans[at]) for at in read),
            np.where(unit_of < 0, -1, np.searchsorted(read, unit_of)),
            truncated=excess > 0,
            unknown=int((ids[unit_of >= 0] == self.tokenizer.unk_token_id).sum()),
            parents=np.array(documents, int)[read],
        )

    def hidden(self, example: Example, keep: np.ndarray, hiding: str) -> ModelInputs:
        return self._filled(example.inputs[IDS][np.append(keep, True)[example.unit_of]])

    def baseline(self, example: Example) -> ModelInputs:
        return example.inputs | {BLANK: example.unit_of >= 0}

    def unrelated(self, example: Example) -> ModelInputs:
        """With one source that is about nothing, since a model may answer differently merely for having none."""
        ids, content = example.inputs[IDS], example.content
        return {IDS: np.insert(np.delete(ids, content), content[0], self._unrelated_ids[: len(content)])}

    def without(self, example: Example, units: Sequence[int]) -> Record:
        record, stays = sourced(example.record), np.ones(len(example.record.text), bool)
        for unit in (example.units[number] for number in units):
            stays[unit.start : unit.end + (record.text[unit.end : unit.end + 1] == " ")] = False

        def left(span: tuple[int, int]) -> str:
            return "".join(record.text[at] for at in range(*span) if stays[at]).rstrip(" ")

        documents = [(left(each.title), left(each.text)) for each in record.documents]
        edited = SourcedRecord.of(record.row, record.pair or "", documents, answer=record.answer)
        return replace(edited, citations=record.citations, columns=record.columns)

    def answer_in(self, text: str, record: SourcedRecord, lead: str, is_stored: bool = True) -> Answer | Cause:
        """`lead` is the end of the prompt. A log keeps an answer without the space that parted it from that."""
        if len(text) > _LONGEST_ANSWER:
            return TOO_LONG
        found = parsed(text, record.citations)
        is_open = not lead[-1:].isspace() and not lead.endswith(tuple(self.tokenizer.all_special_tokens))
        gap = " " * (is_stored and self.is_causal and is_open and not found.bare[:1].isspace())
        ids, ends = self._continuing(lead if self.is_causal else "", gap + found.bare)
        owners = np.searchsorted([part.bare[0] for part in found.parts[1:]], ends - len(gap) - 1, "right")
        owners = np.maximum.accumulate(np.where(ends > 0, owners, -1))  # a decoder's own first tokens say nothing
        statements = [
            Said(found.bare[slice(*part.bare)], part.served, part.cited, (int(own[0]), int(own[-1]) + 1))
            for number, part in enumerate(found.parts)
            if len(own := np.flatnonzero(owners == number))
        ]
        if not statements:
            return EMPTY_ANSWER
        return Answer(text, tuple(ids[: statements[-1].tokens[1]].tolist()), tuple(statements), found.cites_as_a_whole)

    def lead_of(self, example: Example) -> str:
        return self.prompter.prompt(sourced(example.record)).text[-_LEAD:]

    def _continuing(self, lead: str, text: str) -> tuple[np.ndarray, np.ndarray]:
        """The text's ids as they would follow `lead`, and where in the text each ends."""
        if not self.is_causal:
            ids, offsets = self._tokens(text, adds_special=True)
            last = max(np.flatnonzero(offsets[:, 1] > 0), default=-1) + 1
            return ids[:last], offsets[:last, 1]
        (before, _), (ids, offsets) = self._tokens(lead), self._tokens(lead + text)
        if np.array_equal(ids[: len(before)], before):
            return ids[len(before) :], offsets[len(before) :, 1] - len(lead)
        ids, offsets = self._tokens(text)
        return ids, offsets[:, 1]

    def _room(self, record: SourcedRecord, prompt: str, limit: int) -> int:
        if self.positions is None or not self.is_causal:
            return min(limit, self.positions or limit)
        if record.answer is None:
            return min(limit, self.positions - self.longest_answer)
        answer = self.answer_in(record.answer, record, prompt[-_LEAD:])
        return min(limit, self.positions - (len(answer.ids) if isinstance(answer, Answer) else 0))

    def _spans(self, record: SourcedRecord) -> tuple[list[tuple[int, int]], list[int]]:
        """Of the units in the record's text, with the place of each one's document."""
        spans, documents = [], []
        cut = word_spans if self.unit == "word" else sentence_spans
        for place, document in enumerate(record.documents):
            if self.unit == "document":
                own = [trimmed(record.text, document.title[0], document.text[1])]
            else:
                own = [(at + start, at + end) for at, to in document for start, end in cut(record.text[at:to])]
            spans += own
            documents += [place] * len(own)
        return spans, documents

    def _tokens(self, text: str, adds_special: bool = False) -> tuple[np.ndarray, np.ndarray]:
        encoded, offsets, parts = with_offsets(self.tokenizer, [text])
        stays = np.ones(len(parts), bool) if adds_special else parts >= 0
        return np.array(encoded[IDS], np.int64)[stays], np.where(parts[:, None] < 0, 0, offsets)[stays]

    def _filled(self, ids: np.ndarray) -> ModelInputs:
        """A prompt may be nothing but its sources, and no model takes an empty one."""
        return {IDS: ids if len(ids) else self._unrelated_ids[-1:]}

    @cached_property
    def _unrelated_ids(self) -> np.ndarray:
        return self._tokens(_UNRELATED)[0]
