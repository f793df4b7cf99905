"""A question with its sources. The record's `text` is all the documents, and its `pair` the question."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from auditor._data.records.record import Record, key_of
from auditor._util.seeds import digest
from auditor._util.sentences import paragraph_spans

_GAP = "\n\n"


class Document(NamedTuple):
    """Where its parts are in the record's text."""

    title: tuple[int, int]
    text: tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class SourcedRecord(Record):
    documents: tuple[Document, ...]
    answer: str | None = None  # None: the model is to write it
    # Documents' numbers, from 1: one group for the whole answer, or one for each statement.
    citations: tuple[tuple[int, ...], ...] = ()

    @classmethod
    def of(cls, row: int, question: str, documents: Sequence[tuple[str, str]], **rest: Any) -> "SourcedRecord":
        """Each document is a title and a text."""
        pieces, places, done = [], [], 0
        for title, text in documents:
            pieces.append(piece := f"{title}\n{text}" if title else text)
            end = done + len(piece)
            places.append(Document((done, done + len(title)), (end - len(text), end)))
            done = end + len(_GAP)
        return cls(row, _GAP.join(pieces), question, documents=tuple(places), **rest)

    @property
    def sources(self) -> list[tuple[str, str]]:
        return [(self.text[slice(*each.title)], self.text[slice(*each.text)]) for each in self.documents]

    @cached_property
    def key(self) -> str:
        parts = (key_of(title, text) for title, text in self.sources)
        return digest(key_of(self.pair or "", self.answer), ascii(self.citations), *parts).hex()

    @property
    def told_apart_by(self) -> list[object]:
        return [self.answer, self.citations]

    @property
    def size(self) -> int:
        return super().size + len(self.answer or "")


def sourced(record: Record) -> SourcedRecord:
    assert isinstance(record, SourcedRecord)
    return record


def typed(row: int, question: str, context: str, answer: str | None = None) -> SourcedRecord:
    """From a command line or a tuple, where a blank line parts the documents."""
    documents = [("", context[start:end]) for start, end in paragraph_spans(context)]
    return SourcedRecord.of(row, question, documents, answer=answer)
