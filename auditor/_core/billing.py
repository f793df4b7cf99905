"""What a method would cost if it were shipped alone. In an audit, methods share the model's work."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from typing import TypeVar

from torch import Tensor

from auditor._core.batching import length_of
from auditor._core.example import Example, ModelInputs
from auditor._core.probe import Probe
from auditor._core.scored_rows import ScoredRows

T = TypeVar("T")


@dataclass(frozen=True)
class Bill:
    """For some examples."""

    examples: int
    plain_tokens: float  # of their plain predictions
    tokens: float
    seconds: float


class BillingProbe(Probe):
    """One method's view of a probe. It shares what the probe remembers, and is charged for that as if it did not."""

    def __init__(self, probe: Probe, examples: Sequence[Example]) -> None:
        vars(self).update(vars(probe))
        self._examples = examples
        self._paid: set[Hashable] = {_row_key(example, example.inputs) for example in examples}
        # What has been charged is the distance from these, so reused work moves them back.
        self._tokens_from, self._seconds_from = self.usage.tokens, perf_counter()
        self._before = replace(self.usage)

    @property
    def bill(self) -> Bill:
        plain = sum(self._tokens_of(example.inputs) for example in self._examples)
        tokens, seconds = self._charged()
        # What is shipped runs in float32.
        seconds += self._in_float32(self.usage.rough_tokens - self._before.rough_tokens)
        return Bill(len(self._examples), plain, tokens, seconds - self.usage.rough_seconds + self._before.rough_seconds)

    def all_remembered(
        self, examples: Sequence[Example], name: Hashable, compute: Callable[[Sequence[Example]], Sequence[T]]
    ) -> list[T]:
        def price_of(example: Example) -> Hashable:
            return example.record.key, example.target, name, "price"

        def priced(new: Sequence[Example]) -> Sequence[T]:
            before, results, length = self._charged(), compute(new), sum(each.length for each in new)
            spent = [after - earlier for after, earlier in zip(self._charged(), before, strict=True)]
            self._memo.update({price_of(each): [part * each.length / length for part in spent] for each in new})
            self._paid.update(map(price_of, new))
            return results

        for example in examples:  # what was remembered with no price is worked out again, to learn one
            if price_of(example) not in self._memo:
                self._memo.pop((example.record.key, example.target, name), None)
        results = super().all_remembered(examples, name, priced)
        for price in {*map(price_of, examples)} - self._paid:
            self._charge(*self._memo[price])
            self._paid.add(price)
        return results

    def _scored(self, examples: Sequence[Example], variants: Sequence[Sequence[ModelInputs]]) -> list[Tensor]:
        before, logits = self.usage.tokens, super()._scored(examples, variants)
        rows = {_row_key(example, row): row for example, own in zip(examples, variants, strict=True) for row in own}
        due = sum(self._tokens_of(row) for key, row in rows.items() if key not in self._paid)
        self._paid.update(rows)
        reused = due - (self.usage.tokens - before)
        self._charge(reused, self._in_float32(max(0, reused)))
        return logits

    def _in_float32(self, tokens: float) -> float:
        """The seconds that they would take, at the rate so far."""
        usage = self.usage
        return tokens * (usage.model_seconds - usage.rough_seconds) / max(1, usage.tokens - usage.rough_tokens)

    def _charged(self) -> tuple[float, float]:
        return self.usage.tokens - self._tokens_from, perf_counter() - self._seconds_from

    def _charge(self, tokens: float, seconds: float) -> None:
        self._tokens_from -= tokens
        self._seconds_from -= seconds

    def _tokens_of(self, row: ModelInputs) -> int:
        return length_of(row) * (self._samples if self.traits.samples_are_rows else 1)

    @classmethod
    def plain_prediction(cls, probe: Probe, examples: Sequence[Example]) -> Bill:
        """Made afresh, since the audit's own are spread over its stages."""
        fresh = cls(probe, examples)
        fresh._memo, fresh._whole, fresh._rows = {}, {}, ScoredRows()
        fresh.predict(examples)
        return fresh.bill


def _row_key(example: Example, row: ModelInputs) -> int:
    return hash((example.record.row, *(values.tobytes() for values in row.values())))
