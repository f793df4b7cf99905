"""The examples of one audit, drawn as they are needed, and an account of every record left out."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from itertools import islice
from math import expm1, inf
from typing import Any

import numpy as np

from auditor._core.example import Example
from auditor._core.input_kind import InputKind
from auditor._core.probe import TOO_LONG, Probe
from auditor._data import Record
from auditor._data.sampling import Page
from auditor._util.causes import Cause
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed, isolating
from auditor._util.seeds import digest

_ONE_UNIT = Cause("one-unit", "one {unit} has no ranking", "user")
_EMPTY_PART = Cause("empty-part", "its second text is empty", "user")
_SAME_INPUT = Cause("same-input", "the model reads it as the same input as another record", "user")
_OTHER_CLASS = Cause("other-class", "it is not predicted as {label}", "user")
_SEEN = Cause("seen-in-fitting", "the heatmap {method} was made from it", "user")
_FAILURES_TRIED = 32


class Sample:
    """A page of records is encoded at once, so that its unusable ones are counted even if never drawn."""

    def __init__(
        self,
        first: Page,
        later: Iterator[Page],
        kind: InputKind,
        max_length: int | None,
        segment: int | None = None,
        seen: Mapping[str, str] | None = None,
    ) -> None:
        """With `segment`, the other text of a pair is held fixed. `seen` has records that a method was made from."""
        self._later, self._kind, self.segment, self._seen = later, kind, segment, seen or {}
        self.objection: Callable[[Example], Cause | None] = lambda example: None  # to auditing it, once predicted
        self.limit = kind.cut_at(max_length)
        self.total, self.total_blank = first.total, first.total_blank
        self.skipped: list[tuple[Record, Cause]] = [(record, self._kind.blank) for record in first.blank]
        self.failures: dict[int, ModelFailed] = {}  # by row
        self._failed_when_drawn = self._tried = self._passed_over = 0
        self.drawn: list[Example] = []
        self.waiting: deque[Example] = deque()
        self.screened: Counter[str] = Counter()
        self._inputs: dict[bytes, list[Record]] = {}  # the records that the model reads as each
        self._alike: dict[int, list[Record]] = {}  # the same, by the row of the first
        self.lengths: dict[int, int] = {}  # in units, by row
        self._horizon = 0.0  # the latest arrival that has been screened
        self._whole_file = False
        self.has_rationales = any(record.rationale for record in first.records)
        self._screen(first)
        self._ensure_waiting()
        if not self.waiting:
            raise self._nothing_usable()
        self.typical = list(self.waiting)  # of the data as a whole, whatever is then drawn

    @property
    def most(self) -> int:
        """How many examples there could be in all; exact for a file that has been screened whole."""
        unscreened = 0 if self._whole_file else self.total - self.total_blank - self.screened["records"]
        return len(self.drawn) + len(self.waiting) + unscreened

    def encode(self, record: Record) -> Example:
        try:
            return self._kind.read(record, self.limit)
        except AuditError as error:
            error.args = (f"Record {record.row}: {error}",)
            raise

    @property
    def failed_share(self) -> float:
        """Of the records that were tried. The tokenizer is tried on more of them than the model is."""
        in_tokenizer = len(self.failures) - self._failed_when_drawn
        tried = len(self.drawn) + self._failed_when_drawn
        return in_tokenizer / max(1, self.screened["distinct"]) + self._failed_when_drawn / max(1, tried)

    @property
    def too_long_share(self) -> float:
        """Of the records whose turn came."""
        too_long = sum(cause == TOO_LONG for _, cause in self.skipped)
        return too_long / max(1, self._tried)

    def drop(self, example: Example, failure: ModelFailed) -> None:
        """The model cannot be measured on it."""
        self.drawn = [other for other in self.drawn if other is not example]
        self._failed_when_drawn += 1
        self._fail(example.record, failure)

    def _fail(self, record: Record, failure: ModelFailed) -> None:
        self.failures[record.row] = failure
        self.skipped.append((record, failure.cause))

    def draw_to(self, size: int, probe: Probe) -> list[Example]:
        """The further examples that bring the sample to `size`; fewer if the data runs out."""
        before = len(self.drawn)
        while len(self.drawn) < size and not self._is_hopeless() and self._ensure_waiting():
            # Where most records are passed over, more are predicted at once than are still wanted.
            wanted = (size - len(self.drawn)) * max(1, self._tried // (len(self.drawn) + 1))
            batch = list(islice(self.waiting, min(wanted, 256)))
            for example, found in zip(batch, probe.predict(batch), strict=True):
                if len(self.drawn) == size:
                    break
                self.waiting.popleft()
                self._tried += 1
                predicted = self.as_audited(found, probe)
                if isinstance(predicted, ModelFailed):
                    self.drop(example, predicted)
                elif isinstance(predicted, Cause):
                    self.skipped.append((example.record, predicted))
                    self._passed_over += 1
                else:
                    self.drawn.append(predicted)
        # A model that has no span or answer for any record was given the wrong data.
        task = probe.traits.task
        if not self.drawn and (self.failures or ((task.per_position or task.generates) and not self.too_long_share)):
            raise self._nothing_usable()
        return self.drawn[before:]

    def as_audited(self, example: Example | Cause | ModelFailed, probe: Probe) -> Example | Cause | ModelFailed:
        """From what `Probe.predict` gave to what methods are given."""
        if not isinstance(example, Example):
            return example
        if (only := probe.traits.task.only) not in (None, example.target.prediction):
            return _OTHER_CLASS.of(label=only)
        if cause := self.objection(example):
            return cause
        (located,) = isolating([example], lambda _: [probe.model.located(example)])
        if isinstance(located, ModelFailed) or self.segment is None:
            return located
        located = located.only(self.segment)
        return located if len(located.units) > 1 else _ONE_UNIT.of(unit=self._kind.nouns.unit)

    def weights(self, examples: Sequence[Example]) -> dict[int, float]:
        """How many records each stands for, beside one that occurs once, if these are the first of their kind.

        That is its copies over its chance of having arrived by now (Horvitz and Thompson 1952).
        """
        if not (now := max((example.record.arrival for example in examples), default=0)):
            return {}
        weights = {}
        for example in examples:
            first, *others = self._alike[example.record.row]
            seen = [-expm1(-other.rate * self._horizon) for other in others]
            copies = first.copies + sum(other.copies / chance for other, chance in zip(others, seen, strict=True))
            rate = first.rate + sum(other.rate / chance for other, chance in zip(others, seen, strict=True))
            if copies > 1:
                weights[first.row] = copies * expm1(-now) / expm1(-rate * now)
        return weights

    def upcoming(self, most: int) -> Iterator[Example]:
        """The examples that wait, in order, without drawing them. More are screened as they are needed."""
        done = 0
        while done < most and (done < len(self.waiting) or not self._whole_file):
            if done == len(self.waiting):
                self._screen(next(self._later))
            yield from (batch := list(islice(self.waiting, done, most)))
            done += len(batch)

    def reach(self, keys: Set[str]) -> int:
        """How many examples must be drawn to have those with these keys."""
        while not self._whole_file and not keys <= self._keys_screened():
            self._screen(next(self._later))
        return max((at for at, each in enumerate(self.waiting, 1) if each.record.key in keys), default=0)

    def put_first(self, keys: Set[str]) -> list[Example]:
        """Moves the examples with these keys to the head of the queue, and returns those that are usable."""
        self.reach(keys)
        self.waiting = deque(sorted(self.waiting, key=lambda example: example.record.key not in keys))
        return [example for example in self.waiting if example.record.key in keys]

    def put_back(self, keep: int) -> None:
        """Forgets the examples past the first `keep`, which were drawn but not measured."""
        self.waiting.extendleft(reversed(self.drawn[keep:]))
        del self.drawn[keep:]

    def counts(self) -> dict[str, Any]:
        return {
            "records": self.total,
            "screened": self.screened["records"] + self.total_blank,
            "audited": len(self.drawn),
            "available": len(self.drawn)
            + round((self.most - len(self.drawn)) * (1 - self._passed_over / max(1, self._tried))),
            "skipped": self._skip_counts(),
            "copies": self.screened["copies"],
            "truncated": sum(example.truncated for example in self.drawn),
            "too_long": self.screened["too long"],
            "windowed": self.screened["windowed"],
            "max_length": self.limit,
            "unknown_share": sum(e.unknown for e in self.drawn) / max(1, sum(len(e.content) for e in self.drawn)),
        }

    @property
    def reasons(self) -> str:
        """Why records were skipped."""
        return "; ".join(f"{count}: {reason}" for reason, count in self._skip_counts().items())

    def _is_hopeless(self) -> bool:
        return self._failed_when_drawn >= max(_FAILURES_TRIED, len(self.drawn))

    def _keys_screened(self) -> set[str]:
        return {example.record.key for example in self.waiting} | {record.key for record, _ in self.skipped}

    def _skip_counts(self) -> dict[str, int]:
        counts = Counter(str(cause) for record, cause in self.skipped if not record.is_blank)
        return dict(counts + Counter({str(self._kind.blank): self.total_blank}))

    def _ensure_waiting(self) -> bool:
        while not self.waiting and not self._whole_file:
            self._screen(next(self._later))
        return bool(self.waiting)

    def _screen(self, page: Page) -> None:
        self._whole_file = page.last
        self._horizon = inf if page.last else max((each.arrival for each in page.records), default=self._horizon)
        for record in page.records:
            self.screened.update(records=record.copies, copies=record.copies - 1, distinct=1)
            if record.key in self._seen:
                self.skipped.append((record, _SEEN.of(method=self._seen[record.key])))
                continue
            try:
                example = self.encode(record)
            except ModelFailed as failure:
                self._fail(record, failure)
                continue
            windows = (example, *example.windows)
            arrays = (np.asarray(values).tobytes() for each in windows for values in each.inputs.values())
            key = digest(*arrays, *map(ascii, record.told_apart_by))
            if len(example.units) < 2:
                self.skipped.append(
                    (record, _ONE_UNIT.of(unit=self._kind.nouns.unit) if example.units else self._kind.blank)
                )
            elif not example.is_readable:
                self.skipped.append((record, _EMPTY_PART))
            elif key in self._inputs:
                self.skipped.append((record, _SAME_INPUT))  # it counts as a copy
                self._inputs[key].append(record)
            else:
                self._inputs[key] = self._alike[record.row] = [record]
                self.lengths[record.row] = sum(len(each.units) for each in windows)
                self.screened["too long"] += example.truncated and self.limit is not None
                self.screened["windowed"] += bool(example.windows)
                self.waiting.append(example)

    def _nothing_usable(self) -> AuditError:
        if self.failures:
            return next(iter(self.failures.values()))
        reasons = self.reasons
        if not self._inputs and any(cause.code == _SEEN.code for _, cause in self.skipped):
            return AuditError(f"No record is left to audit ({reasons}). Audit other data than it was fitted on.")
        if self._inputs:  # the texts were fine, and the model's predictions were not
            return AuditError(f"No record has a prediction to explain ({reasons}). Audit data that has some.")
        return AuditError(f"The data has no usable {self._kind.nouns.kind} ({reasons}). {self._kind.needs}")
