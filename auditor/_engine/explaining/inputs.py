"""Reads what an `Explainer` is called with. Each input is read by itself, so none changes how another is read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from auditor._data import Dataset, Fields, Record, names, open_dataset, sourced
from auditor._data.cells import encodable, text_in
from auditor._data.formats.objects import read_objects
from auditor._data.kinds import table_in
from auditor._data.questions import question_segment
from auditor._data.records.columns import cell_at, named, named_pairs
from auditor._data.records.other_columns import OtherColumns
from auditor._data.series import SeriesDataset
from auditor._engine.explaining.windows import EMPTY_CELL, Outcome
from auditor._util.causes import Cause
from auditor._util.errors import AuditError

_NO_TEXT = Cause("not-a-text", "it is not a text", "user")
_NO_FIELD = Cause("no-text-field", "none of its keys is known to hold the text; name one with text_field", "user")
_OTHER_SHAPE = Cause("other-shape", "it is {given}, and the model reads {read}", "user")
_SHAPES = {False: "one text", True: "a pair of texts"}


def listed(given: Any, is_series: bool) -> tuple[list[Any], bool]:
    """The inputs, and whether one was given alone."""
    if isinstance(given, Mapping):
        return [given], True
    if hasattr(given, "to_pylist") or hasattr(given, "columns"):
        return list(read_objects(given).rows()), False
    if isinstance(given, str | bytes) or (isinstance(given, tuple) and _is_pair(given) and not is_series):
        return [given], True
    if not isinstance(given, Iterable):
        raise AuditError(f"An Explainer takes a text or a list of them, not a {type(given).__name__}.")
    items = list(given)
    return ([items], True) if is_series and items and _is_step(items[0]) else (items, False)


def _is_step(item: Any) -> bool:
    """Of a series, as opposed to a whole series."""
    if isinstance(item, Mapping | str):
        return False
    return not isinstance(item, Iterable) or all(not isinstance(value, Iterable) for value in item)


def _is_pair(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) == 2 and all(isinstance(part, str | None) for part in item)


@dataclass(frozen=True)
class TextReader:
    fields: Fields  # the keys of a dict that hold its texts, where they are known
    columns: tuple[str, ...] = ()  # the other keys that the model reads
    pairs: bool | None = None  # whether it reads pairs; None if it takes either
    question: int | None = None  # the segment in which it expects a question, if it answers one
    of_data: bool = False  # `fields` are those that the model was loaded for, in that order

    def read(self, items: Sequence[Any]) -> list[Record | Outcome]:
        """Raises if the whole call is of the wrong kind. A stray input costs only its own heatmap."""
        if self.columns and items and not any(isinstance(item, Mapping) for item in items):
            raise AuditError(f"The model also reads the column {self.columns[0]}. Give each input as a dict.")
        found = [self._record(row, item) for row, item in enumerate(items, 1)]
        causes = [each.problem for each in found if isinstance(each, Outcome)]
        wrong = [
            each for each in causes if isinstance(each, Cause) and each.code in (_OTHER_SHAPE.code, _NO_FIELD.code)
        ]
        if found and len(wrong) == len(found):
            remedy = "" if wrong[0] is _NO_FIELD else " Give a pair as a tuple, and several inputs as a list."
            raise AuditError(f"Input 1 cannot be explained: {wrong[0]}.{remedy}")
        return found

    def _record(self, row: int, item: Any) -> Record | Outcome:
        cells: list[Any] = list(item) if _is_pair(item) else [item]
        is_question_first = True
        if isinstance(item, Mapping):
            if not (keys := self._keys([str(key) for key in item])):
                return Outcome(Record(row, ""), _NO_FIELD)
            cells = [cell_at(item, key) for key in keys]
            is_question_first = question_segment(Fields(*keys)) == 0
        texts = [text_in(_plain(cell)) for cell in cells]
        if None in texts:
            return Outcome(Record(row, ""), _NO_TEXT)
        first, second = [*(encodable(text or "") for text in texts), None][:2]
        record = Record(row, first or "", second)
        is_reversed = self.question is not None and is_question_first != (self.question == 0)
        if second is not None and is_reversed and not self._is_as_in_data(item):
            record = Record(row, second, first)
        if self.pairs not in (None, is_pair := second is not None) and not record.is_blank:
            return Outcome(record, _OTHER_SHAPE.of(given=_SHAPES[is_pair], read=_SHAPES[not is_pair]))
        given = {name: _plain(cell_at(item, name)) if isinstance(item, Mapping) else None for name in self.columns}
        if any(cell is None or cell != cell or cell == "" for cell in given.values()):
            return Outcome(record, EMPTY_CELL)
        return replace(record, given=given) if given else record

    def _is_as_in_data(self, item: Any) -> bool:
        return self.of_data and isinstance(item, Mapping) and self.fields.pair in item

    def _keys(self, keys: list[str]) -> list[str]:
        known = [key for key in (self.fields.text, self.fields.pair) if key]
        if self.fields.text and all(key in keys or key.partition(".")[0] in keys for key in known):
            return known
        keys = [key for key in keys if key not in self.columns]
        if self.pairs is not False and (pairs := named_pairs(keys)):
            return list(pairs[0])
        likely = named(keys, names.TEXT) or named(keys, names.LIKELY_TEXT) or keys
        return likely if len(likely) == 1 and not self.fields.text else named(keys, names.TEXT)[:1]


@dataclass(frozen=True)
class SourcesReader:
    """For a generator: a dict like a record of its data, or a tuple of a question and its context."""

    fields: Fields
    answer_field: str | None

    def read(self, items: Sequence[Any]) -> list[Record | Outcome]:
        return [self._record(row, item) for row, item in enumerate(items, 1)]

    def _record(self, row: int, item: Any) -> Record:
        if _is_pair(item):
            return sourced.typed(row, *(encodable(text or "") for text in item))
        if not isinstance(item, Mapping):
            raise AuditError(f"Input {row} needs a question and its sources: give a dict, or a tuple of the two.")
        table = table_in([item], self.fields)
        dataset = sourced.read_sourced(table, self.fields, self.answer_field, OtherColumns(table, ()))
        return replace(next(dataset.records()), row=row)


def _plain(cell: Any) -> Any:
    if type(cell).__name__ == "NAType":  # pandas' missing value
        return None
    return cell.tolist() if hasattr(cell, "tolist") else cell


def series_in(items: Sequence[Any], fields: Fields, first: Dataset | None = None) -> SeriesDataset:
    """`first` is the data that the model's variables were matched to."""
    key = fields.text or "series"
    records = [item if isinstance(item, Mapping) else {key: _steps(item)} for item in items]
    dataset = open_dataset(records, replace(fields, label="none"))
    if not isinstance(dataset, SeriesDataset):
        raise AuditError("The model reads time series. Give each as an array of steps by variables.")
    if isinstance(first, SeriesDataset):
        now, then = dataset.variables, first.variables
        if now.count != then.count or (now.names and now.names != then.names):
            expected = ", ".join(then.names) if then.names else f"{then.count} that have no names"
            raise AuditError(f"These series have other variables than the first. Give {expected}, in that order.")
    return dataset


def _steps(series: Any) -> Any:
    return [_plain(step) for step in series] if isinstance(series, list | tuple) else _plain(series)
