"""Plain predictions for many records, for the checks of the model itself."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import TypeVar

from torch import Tensor

from auditor._core.model import Example
from auditor._core.probe import Probe
from auditor._data import Record
from auditor._engine.runner import Runner
from auditor._util.failures import ModelFailed, isolating

# What a transformer spends on a check that nobody asked for by name.
UNASKED_TOKENS = 50_000
_CHUNK_TOKENS = 8192
Item = TypeVar("Item")
Predicted = tuple[Tensor, Tensor]  # the logits, and each sample's


@dataclass
class Predictor:
    runner: Runner
    probe: Probe
    encode: Callable[[Record], Example]
    deadline: float
    most_tokens: float = math.inf
    left_out: Counter[str] = field(default_factory=Counter)
    stopped_by: str | None = None

    def over(
        self, stage: str, items: Sequence[Item], records_of: Callable[[Item], Sequence[Record]]
    ) -> Iterator[tuple[Item, list[Predicted | None]]]:
        """Each item with its records' predictions, for as many items as the time and the tokens allow."""
        self.runner.progress.begin(f"Measuring {stage}", len(items))
        spent, done = 0, 0
        while done < len(items):
            if perf_counter() > self.deadline or spent >= self.most_tokens:
                self.stopped_by = (
                    "the time limit" if spent < self.most_tokens else f"a cap of {UNASKED_TOKENS:,} tokens"
                )
                return
            with self.runner.stage(stage):
                chunk: list[tuple[Item, list[Example | None]]] = []
                # Series are short beside the number of their cells.
                full = spent + _CHUNK_TOKENS * (8 if self.probe.traits.series else 1)
                while done < len(items) and spent < min(full, self.most_tokens):
                    chunk.append((items[done], [self._usable(record) for record in records_of(items[done])]))
                    spent += sum(example.length for example in chunk[-1][1] if example)
                    done += 1
                found = iter(self._predicted([example for _, examples in chunk for example in examples if example]))
                self.probe.forget()
            self.runner.progress.advance(len(chunk))
            for item, examples in chunk:
                yield item, [next(found) if example else None for example in examples]

    def _usable(self, record: Record) -> Example | None:
        try:
            example = self.encode(record)
        except ModelFailed as failure:
            self.left_out[failure.reason] += record.copies
            return None
        if example.units and all(len(values) for values in example.inputs.values()):
            return example
        self.left_out["the model finds nothing in it to read"] += record.copies
        return None

    def _predicted(self, examples: Sequence[Example]) -> list[Predicted | None]:
        found: list[Predicted | None] = []
        for example, adopted in zip(examples, isolating(examples, self.probe.adopt), strict=True):
            if isinstance(adopted, ModelFailed):
                self.left_out[adopted.reason] += example.record.copies
                found.append(None)
            else:
                found.append((self.probe.reference(adopted), self.probe.each_sample(adopted)))
        return found
