"""The examples of one audit, drawn as they are needed, and an account of every record left out."""

from collections import Counter, deque
from collections.abc import Iterator, Set
from typing import Any

import numpy as np

from auditor._core.example import Example
from auditor._core.input_kind import InputKind
from auditor._core.probe import Probe
from auditor._data import Record
from auditor._data.sampling import Page
from auditor._util.causes import Cause
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed
from auditor._util.seeds import digest

_ONE_UNIT = Cause("one-unit", "one {unit} has no ranking", "user")
_EMPTY_PART = Cause("empty-part", "its second text is empty", "user")
_SAME_INPUT = Cause("same-input", "the model reads it as the same input as another record", "user")
_FAILURES_TRIED = 32


class Sample:
    """A page of records is encoded at once, so that its unusable ones are counted even if never drawn."""

    def __init__(self, first: Page, later: Iterator[Page], kind: InputKind, max_length: int | None) -> None:
        self._later, self._kind = later, kind
        self.limit = kind.cut_at(max_length)
        self.total, self.total_blank = first.total, first.total_blank
        self.skipped: list[tuple[Record, Cause]] = [(record, self._kind.blank) for record in first.blank]
        self.failures: dict[int, ModelFailed] = {}  # by row
        self._failed_when_drawn = 0
        self.drawn: list[Example] = []
        self.waiting: deque[Example] = deque()
        self.screened: Counter[str] = Counter()
        self._inputs: set[bytes] = set()
        self._whole_file = False
        self.has_rationales = any(record.rationale for record in first.records)
        self._screen(first)
        self._ensure_waiting()
        if not self.waiting:
            raise self._nothing_usable()

    @property
    def most(self) -> int:
        """How many examples there could be in all; exact for a file that has been screened whole."""
        unscreened = 0 if self._whole_file else self.total - self.total_blank - self.screened["records"]
        return len(self.drawn) + len(self.waiting) + unscreened

    def encode(self, record: Record) -> Example:
        try:
            return self._kind.encode(record, self.limit)
        except AuditError as error:
            error.args = (f"Record {record.row}: {error}",)
            raise

    @property
    def failed_share(self) -> float:
        """Of the records that were tried. The tokenizer is tried on more of them than the model is."""
        in_tokenizer = len(self.failures) - self._failed_when_drawn
        tried = len(self.drawn) + self._failed_when_drawn
        return in_tokenizer / max(1, self.screened["distinct"]) + self._failed_when_drawn / max(1, tried)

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
            batch = [self.waiting.popleft() for _ in range(min(size - len(self.drawn), len(self.waiting), 256))]
            for example, predicted in zip(batch, probe.predict(batch), strict=True):
                if isinstance(predicted, ModelFailed):
                    self.drop(example, predicted)
                elif isinstance(predicted, Cause):
                    self.skipped.append((example.record, predicted))
                else:
                    self.drawn.append(predicted)
        if not self.drawn:
            raise self._nothing_usable()
        return self.drawn[before:]

    def put_first(self, keys: Set[str]) -> list[Example]:
        """Moves the examples with these keys to the head of the queue, and returns those that are usable."""
        while not self._whole_file and not keys <= self._keys_screened():
            self._screen(next(self._later))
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
            "available": self.most,
            "skipped": self._skip_counts(),
            "copies": self.screened["copies"],
            "truncated": sum(example.truncated for example in self.drawn),
            "too_long": self.screened["too long"],
            "max_length": self.limit,
            "unknown_share": sum(e.unknown for e in self.drawn) / max(1, sum(len(e.content) for e in self.drawn)),
        }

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
        for record in page.records:
            self.screened.update(records=record.copies, copies=record.copies - 1, distinct=1)
            try:
                example = self.encode(record)
            except ModelFailed as failure:
                self._fail(record, failure)
                continue
            key = digest(*(np.asarray(values).tobytes() for values in example.inputs.values()))
            if len(example.units) < 2:
                self.skipped.append(
                    (record, _ONE_UNIT.of(unit=self._kind.nouns.unit) if example.units else self._kind.blank)
                )
            elif not example.is_readable:
                self.skipped.append((record, _EMPTY_PART))
            elif key in self._inputs:
                self.skipped.append((record, _SAME_INPUT))  # it would not be an independent example
            else:
                self._inputs.add(key)
                self.screened["too long"] += example.truncated
                self.waiting.append(example)

    def _nothing_usable(self) -> AuditError:
        if self.failures:
            return next(iter(self.failures.values()))
        reasons = "; ".join(f"{count}: {reason}" for reason, count in self._skip_counts().items())
        if self._inputs:  # the texts were fine, and the model's predictions were not
            return AuditError(f"No record has a prediction to explain ({reasons}). Audit data in which it finds some.")
        return AuditError(f"The data has no usable {self._kind.nouns.kind} ({reasons}). {self._kind.needs}")
