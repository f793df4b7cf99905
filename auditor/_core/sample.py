"""The examples of one audit, drawn as they are needed, and an account of every record left out."""

from collections import Counter, deque
from collections.abc import Iterator, Set
from typing import Any

import numpy as np

from auditor._core.model import Example
from auditor._core.probe import Probe
from auditor._data import Record
from auditor._data.sampling import Page
from auditor._models.builtin.series import SeriesEncoder
from auditor._models.inputs.words import cut_at
from auditor._models.loaded import LoadedModel
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed
from auditor._util.seeds import digest

EMPTY = "it has no text"
ONE_UNIT = "one word has no ranking"
NOTHING_OBSERVED = "nothing is observed in it"
ONE_CELL = "one cell has no ranking"
SAME_INPUT = "the model reads it as the same input as another record"
_FAILURES_TRIED = 32


class Sample:
    """A page of records is encoded at once, so that its unusable ones are counted even if never drawn."""

    def __init__(self, first: Page, later: Iterator[Page], loaded: LoadedModel, max_length: int | None) -> None:
        self._later, self._encoder = later, loaded.encoder
        self.limit = cut_at(loaded.encoder, max_length)
        self._is_series = isinstance(loaded.encoder, SeriesEncoder)
        self._empty, self._one_unit = (NOTHING_OBSERVED, ONE_CELL) if self._is_series else (EMPTY, ONE_UNIT)
        if max_length and max_length > self.limit:
            loaded.provenance.notes.append(f"--max-length is past the model's limit, so {self.limit} was used.")
        self.total, self.total_blank = first.total, first.total_blank
        self.skipped: list[tuple[Record, str]] = [(record, self._empty) for record in first.blank]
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
            return self._encoder.encode(record, self.limit)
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
        self.skipped.append((record, failure.reason))

    def draw_to(self, size: int, probe: Probe) -> list[Example]:
        """The further examples that bring the sample to `size`; fewer if the data runs out."""
        before = len(self.drawn)
        while len(self.drawn) < size and not self._is_hopeless() and self._ensure_waiting():
            batch = [self.waiting.popleft() for _ in range(min(size - len(self.drawn), len(self.waiting), 256))]
            for example, aimed in zip(batch, probe.predict(batch), strict=True):
                if isinstance(aimed, ModelFailed):
                    self.drop(example, aimed)
                elif isinstance(aimed, str):
                    self.skipped.append((example.record, aimed))
                else:
                    self.drawn.append(aimed)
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
        counts = Counter(reason for record, reason in self.skipped if not record.is_blank)
        return dict(counts + Counter({self._empty: self.total_blank}))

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
                self.skipped.append((record, self._one_unit if example.units else self._empty))
            elif not all(len(values) for values in example.inputs.values()):
                self.skipped.append((record, "its second text is empty"))
            elif key in self._inputs:
                self.skipped.append((record, SAME_INPUT))  # it would not be an independent example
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
        if self._is_series:
            return AuditError(f"The data has no usable series ({reasons}). An audit needs two observed values or more.")
        return AuditError(
            f"The data has no usable text ({reasons}). An audit needs texts of two words or more; "
            "if the wrong column was read, name the right one with --text-field."
        )
