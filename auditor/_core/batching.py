"""Fits rows into forward passes, and takes fewer if memory runs out."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch

from auditor._core.devices import is_out_of_memory
from auditor._core.example import ModelInputs
from auditor._util.errors import AuditError

T = TypeVar("T")
Key = TypeVar("Key", bound=Hashable)
_COST_OF_A_PASS = 48  # in tokens: that of reading the weights, and of Python


@dataclass
class Batcher:
    tokens: int
    max_rows: int | None

    def rows_per_pass(self, length: int) -> int:
        # A backward pass keeps every layer's activations, so it takes fewer rows.
        tokens = self.tokens // 2 if torch.is_grad_enabled() else self.tokens
        return max(1, min(tokens // length, self.max_rows or tokens))

    def shrinking(self, length: int, attempt: Callable[[int], T]) -> T:
        """Calls `attempt` with the rows that fit in a pass, and with fewer if memory runs out."""
        while True:
            rows = self.rows_per_pass(length)
            try:
                return attempt(rows)
            except (MemoryError, RuntimeError) as error:
                if not is_out_of_memory(error):
                    raise
                if rows == 1:
                    message = f"One input of {length} tokens does not fit in memory. Lower --max-length."
                    raise AuditError(message) from error
                self.tokens //= 2

    def in_batches(self, count: int, length: int, run: Callable[[slice], T], rows_each: int = 1) -> list[T]:
        """Calls `run` on as many of `count` items at a time as fit in a pass."""
        results, done = [], 0

        def next_batch(rows: int) -> tuple[T, int]:
            # Equal parts, so that the last is not a sliver.
            passes = -(-(count - done) // max(1, rows // rows_each))
            part = slice(done, done - (done - count) // passes)
            return run(part), part.stop

        while done < count:
            result, done = self.shrinking(length, next_batch)
            results.append(result)
        return results

    def pooled(
        self,
        rows: dict[Key, ModelInputs],
        run: Callable[[Sequence[Key]], Iterable[T]],
        padded: bool = False,
        rows_each: int = 1,
    ) -> dict[Key, T]:
        """Calls `run` on batches of rows, whichever examples they are of. Unless `padded`, their shapes are equal."""
        by_shape: dict[Hashable, list[Key]] = defaultdict(list)
        for key, inputs in rows.items():
            by_shape[tuple((name, values.shape) for name, values in inputs.items())].append(key)

        def results_of(keys: list[Key]) -> Iterable[tuple[Key, T]]:
            batches = self.in_batches(len(keys), length_of(rows[keys[0]]), lambda part: run(keys[part]), rows_each)
            return zip(keys, (result for batch in batches for result in batch), strict=True)

        groups = self._merged(rows, by_shape.values(), rows_each) if padded else by_shape.values()
        if self.max_rows == 1:  # rows that begin alike follow each other, so that a model can keep their common start
            groups = [[key] for key in sorted(rows, key=lambda key: next(iter(rows[key].values())).tobytes())]
        return {key: result for keys in groups for key, result in results_of(keys)}

    def _merged(self, rows: dict[Key, ModelInputs], alike: Iterable[list[Key]], rows_each: int) -> list[list[Key]]:
        """Shorter rows join a pass for as long as their padding costs less than another pass would."""
        merged: list[list[Key]] = []
        padding = 0
        for keys in sorted(alike, key=lambda keys: (tuple(rows[keys[0]]), -length_of(rows[keys[0]]))):
            own, longest = rows[keys[0]], rows[merged[-1][0] if merged else keys[0]]
            padding += rows_each * len(keys) * (length_of(longest) - length_of(own))
            fits = merged and rows_each * (len(merged[-1]) + len(keys)) <= self.rows_per_pass(length_of(longest))
            if fits and own.keys() == longest.keys() and padding <= _COST_OF_A_PASS:
                merged[-1] += keys
            else:
                merged.append(keys)
                padding = 0
        return merged


def length_of(inputs: ModelInputs) -> int:
    return len(next(iter(inputs.values())))
