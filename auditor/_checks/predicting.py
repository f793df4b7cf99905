"""Plain predictions for many records, for the checks of the model itself."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from time import perf_counter
from typing import Any, TypeVar

import pyarrow as pa

from auditor._core.audit import Audit
from auditor._core.example import Example
from auditor._core.probe import Probe
from auditor._data import Record
from auditor._util.causes import Cause
from auditor._util.failures import ModelFailed
from auditor._util.wording import counted

# What a transformer spends on a check that nobody asked for by name.
UNASKED_TOKENS = 50_000
_CHUNK_TOKENS = 8192
_TEXT, _WHOLE, _REAL = pa.string(), pa.int64(), pa.float64()
_SCHEMA = pa.schema(
    {"row": _WHOLE, "label": _TEXT, "n": _WHOLE, "prediction": _TEXT, "probability": _REAL, "spread": _REAL}
    | {"question": _WHOLE, "score": _REAL}
)
_LATE = Cause("out-of-time", "the time limit came first", "user")
_UNREADABLE = Cause("unreadable", "the model could not read any labelled record")

Item = TypeVar("Item")
Predicted = Example | Cause


class Predictor:
    def __init__(self, audit: Audit, probe: Probe, checks: Sequence[str], also: str | None = None) -> None:
        """The work is counted under the first of the checks. A cause with the code `also` counts as a prediction."""
        self._audit, self._probe, self._stage, self._also = audit, probe, checks[0], also
        self._most_tokens = UNASKED_TOKENS if audit.traits.layers and not audit.is_named(*checks) else math.inf
        self._spent, self._stopped = 0, False
        self.left_out: Counter[Cause | str] = Counter()
        self.table: list[dict[str, Any]] = []  # rows of predictions.parquet

    def over(
        self, items: Sequence[Item], records_of: Callable[[Item], Sequence[Record]]
    ) -> Iterator[tuple[Item, list[Predicted | None]]]:
        """Each item with its records' predictions, for as many items as the time and the tokens allow."""
        meter, done = self._audit.meter, 0
        meter.progress.begin(f"Measuring {self._stage}", len(items))
        while done < len(items):
            if perf_counter() > meter.early_deadline or self._spent >= self._most_tokens:
                self._stopped = True
                return
            with meter.stage(self._stage):
                chunk: list[tuple[Item, list[Example | None]]] = []
                full = self._spent + _CHUNK_TOKENS * (8 if self._probe.traits.light_positions else 1)
                while done < len(items) and self._spent < min(full, self._most_tokens):
                    chunk.append((items[done], [self._usable(record) for record in records_of(items[done])]))
                    self._spent += sum(each.length for one in chunk[-1][1] if one for each in (one, *one.windows))
                    done += 1
                found = self._predicted([example for _, examples in chunk for example in examples if example])
                predicted = [
                    (item, [next(found) if example else None for example in examples]) for item, examples in chunk
                ]
                self._probe.forget()
            meter.progress.advance(len(chunk))
            yield from predicted

    @property
    def why_none(self) -> Cause:
        return _LATE if self._stopped else _UNREADABLE

    def give_account(self, checks: str, used: str, cap: str | None) -> None:
        """Stores the predictions, and notes every record that was left out."""
        findings, remedy = self._audit.findings, ""
        if self.table:
            findings.tables["predictions"] = pa.Table.from_pylist(self.table, _SCHEMA)
        if self._stopped and self._spent >= self._most_tokens:
            cap, remedy = f"a cap of {UNASKED_TOKENS:,} tokens", " Name them in --checks to lift it."
        elif self._stopped:
            cap = "the time limit"
        if cap:
            findings.notes.append(f"{checks} used {used}, drawn at random up to {cap}.{remedy}")
        for reason, count in self.left_out.items():
            findings.notes.append(f"{checks} leave out {counted(count, 'record')}: {reason}.")

    def _usable(self, record: Record) -> Example | None:
        try:
            example = self._audit.sample.encode(record)
        except ModelFailed as failure:
            self.left_out[failure.cause] += record.copies
            return None
        if not example.is_readable:
            self.left_out["the model finds nothing in it to read"] += record.copies
        return example if example.is_readable else None

    def _predicted(self, examples: Sequence[Example]) -> Iterator[Predicted | None]:
        for example, found in zip(examples, self._probe.predict(examples), strict=True):
            if isinstance(found, Example) or (isinstance(found, Cause) and found.code == self._also):
                yield found
            else:
                self.left_out[found.cause if isinstance(found, ModelFailed) else found] += example.record.copies
                yield None
