"""Which number is explained."""

from collections.abc import Hashable
from dataclasses import dataclass

from torch import Tensor

from auditor._core.outputs import Effect, is_score, log_odds

_OUT_OF_THE_RACE = 20  # in logits, behind the first class


@dataclass(frozen=True)
class Target:
    """One prediction for one example. It goes into each call of the model, which returns only what it reads."""

    prediction: str = ""
    index: int = 0  # its column of `logits`
    span: tuple[int, int] | None = None  # where in the text it is, if it is an entity or an answer
    positions: tuple[int, ...] = ()  # of the input: those whose attention its output is read from
    heads: tuple[int, ...] = ()  # of a pooling attention, if only some of its rows make this prediction
    offsets: tuple[float, ...] = ()  # added to `logits`, they put a cutoff at even odds

    @property
    def column(self) -> int:
        """Of the model's own output."""
        return self.index

    @property
    def number(self) -> int | None:
        """From 1, if it is one part of a prediction that has several."""
        return None

    @property
    def wording(self) -> str:
        """Of the part of the prediction that it is."""
        return self.prediction

    @property
    def reads(self) -> Hashable:
        """Targets that are equal in this have equal `logits`, and so share the model's rows."""
        return None

    def logits(self, outputs: Tensor) -> Tensor:
        """From the model's `[rows, numbers]` to `[rows, classes]`, or to `[rows, 1]` for a score."""
        return outputs

    def from_boundary(self, logits: Tensor) -> Tensor:
        """Changes are weighed on these, so that a model with a cutoff is judged as one with that much bias."""
        return logits + logits.new_tensor(self.offsets) if self.offsets else logits

    def value(self, logits: Tensor) -> Tensor:
        """The explained number: the prediction's log-odds, or the score."""
        return log_odds(logits, self.index)

    def probability(self, logits: Tensor) -> float | None:
        return None if is_score(logits) else self.probability_at(self.value(logits))

    def probability_at(self, value: Tensor) -> float:
        """Where the explained number has that value."""
        return float(value.sigmoid())

    def contenders(self, logits: Tensor) -> int:
        """The classes that are in the race."""
        return max(2, int((logits > logits.max() - _OUT_OF_THE_RACE).sum()))

    def effect(self, logits: Tensor, reference: Tensor) -> Effect:
        return Effect.of(self.from_boundary(logits), self.from_boundary(reference), self.value)

    @property
    def siblings(self) -> tuple["Target", ...]:
        """All that is explained of its record, in order. They read alike, so one row of the model serves them all."""
        return (self,)


class AllOutputs(Target):
    """The model's own numbers, as they are."""

    @property
    def reads(self) -> Hashable:
        return "all"
