"""What a method would cost if it were shipped alone. In an audit, methods share the model's work."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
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

    @property
    def bill(self) -> Bill:
        plain = sum(self._tokens_of(example.inputs) for example in self._examples)
        return Bill(len(self._examples), plain, *self._charged())

    def remembered(self, example: Example, name: Hashable, compute: Callable[[], T]) -> T:
        price = (example.record.key, example.target, name, "price")
        if price not in self._memo:
            tokens, seconds = self._charged()
            self._memo[example.record.key, example.target, name] = compute()
            self._memo[price] = self._charged()[0] - tokens, self._charged()[1] - seconds
        elif price not in self._paid:
            self._charge(*self._memo[price])
        self._paid.add(price)
        return super().remembered(example, name, compute)

    def _scored(self, examples: Sequence[Example], variants: Sequence[Sequence[ModelInputs]]) -> list[Tensor]:
        before, logits = self.usage.tokens, super()._scored(examples, variants)
        rows = {_row_key(example, row): row for example, own in zip(examples, variants, strict=True) for row in own}
        due = sum(self._tokens_of(row) for key, row in rows.items() if key not in self._paid)
        self._paid.update(rows)
        reused = due - (self.usage.tokens - before)
        self._charge(reused, max(0, reused) * self.usage.model_seconds / max(1, self.usage.tokens))
        return logits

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
