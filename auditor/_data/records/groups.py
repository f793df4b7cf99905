"""Which question each record is a candidate for. A column's name is not enough: its ids must follow the questions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from auditor._data import names
from auditor._data.cells import text_in
from auditor._data.formats.table import Row, Table
from auditor._data.labels import label_text, means_no_label
from auditor._data.records.columns import all_named, cell_at, named, outermost
from auditor._data.records.record import Fields
from auditor._util.seeds import digest
from auditor._util.wording import counted

_MOST_FOLLOWED = 50_000  # ids, and questions; so that memory stays flat
_NOT_WORDS = re.compile(r"[\W_]+")


@dataclass(frozen=True)
class Grouping:
    column: str
    question: str  # the column of the questions' texts
    has_shared_ids: bool  # some id stands for several questions


class GroupReader:
    """For one pass over the rows, since an id may stand only on its question's first."""

    def __init__(self, grouping: Grouping) -> None:
        self._grouping = grouping
        self._cell: Any = None
        self._last: tuple[str | None, str] = None, ""

    def id_and_question(self, row: Row) -> tuple[str | None, str]:
        """Each in one spelling."""
        identity, question = self._last
        if (cell := cell_at(row, self._grouping.question)) != self._cell:
            self._cell, question = cell, _NOT_WORDS.sub("", (text_in(cell) or "").casefold())
        written = label_text(row.get(self._grouping.column))
        if written and not means_no_label(written):
            identity = written.casefold()
        elif question != self._last[1]:
            identity = None
        self._last = identity, question
        return self._last

    def group_in(self, row: Row) -> str | None:
        identity, question = self.id_and_question(row)
        return f"{identity} {digest(question).hex()}" if identity and self._grouping.has_shared_ids else identity


@dataclass
class _Evidence:
    """On whether one column holds the ids of the texts in another."""

    column: str
    question: str
    question_by_id: dict[str, int] = field(default_factory=dict)
    questions: set[int] = field(default_factory=set)
    repeated_ids: set[str] = field(default_factory=set)
    shared_ids: set[str] = field(default_factory=set)
    id_repeats: int = 0
    question_repeats: int = 0
    without_id: int = 0

    def add(self, identity: str | None, text: str) -> None:
        if not text:
            return
        question = hash(text)
        self.question_repeats += question in self.questions
        if len(self.questions) < _MOST_FOLLOWED:
            self.questions.add(question)
        if identity is None:
            self.without_id += 1
        elif identity in self.question_by_id:
            self.id_repeats += 1
            self.repeated_ids.add(identity)
            if self.question_by_id[identity] != question:
                self.shared_ids.add(identity)
        elif len(self.question_by_id) < _MOST_FOLLOWED:
            self.question_by_id[identity] = question

    @property
    def fault(self) -> str | None:
        if self.without_id:
            return f"it is empty in {counted(self.without_id, 'record')}"
        if 2 * len(self.shared_ids) > len(self.repeated_ids):
            return "its values each stand beside several questions"
        return "it differs between a question's candidates" if 4 * self.id_repeats < self.question_repeats else None


def find_grouping(table: Table, fields: Fields, notes: list[str]) -> Grouping | None:
    """None where the questions' texts must do. Costs a pass over a file of pairs that has such a column."""
    columns = all_named(table.columns, names.GROUPS)
    if fields.text is None or fields.pair is None or not columns:
        return None
    texts = named([fields.text, fields.pair], names.QUESTIONS)[:1] or [fields.text, fields.pair]
    found = _gather(table, columns, texts)
    if not any(evidence.question_repeats for evidence in found):
        # No text repeats, so there is nothing to check, and only a name that means nothing else is believed.
        plain = [column for column in columns if names.plain_name(column) != "group"]
        return Grouping(plain[0], texts[0], has_shared_ids=False) if plain else None
    fitting = [evidence for evidence in found if evidence.question_repeats and not evidence.fault]
    # Of two that fit, the one with more ids also tells apart questions that are worded alike.
    best = min(fitting, key=lambda each: (len(each.shared_ids), -len(each.question_by_id)), default=None)
    instead = f"'{table.shown(best.column)}'" if best else "their text"
    for column in columns[: columns.index(best.column)] if best else columns:
        if fault := next((each.fault for each in found if each.column == column and each.fault), None):
            notes.append(f"Questions are told apart by {instead}, and not by '{table.shown(column)}': {fault}.")
    if best and best.shared_ids:
        notes.append(
            f"Questions are told apart by {instead} and their text, since {counted(len(best.shared_ids), 'id')} "
            "stood beside several."
        )
    return Grouping(best.column, best.question, bool(best.shared_ids)) if best else None


def _gather(table: Table, columns: Sequence[str], texts: Sequence[str]) -> list[_Evidence]:
    found = [_Evidence(column, text) for column in columns for text in texts]
    readers = [GroupReader(Grouping(each.column, each.question, has_shared_ids=False)) for each in found]
    for row in table.rows_with({*columns, *(outermost(table, text) for text in texts)}):
        for evidence, reader in zip(found, readers, strict=True):
            evidence.add(*reader.id_and_question(row))
    return found
