"""Which number is explained."""

from collections.abc import Hashable
from dataclasses import dataclass

from torch import Tensor

from auditor._core.outputs import log_odds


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


class AllOutputs(Target):
    """The model's own numbers, as they are."""

    @property
    def reads(self) -> Hashable:
        return "all"
