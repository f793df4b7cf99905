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

    @property
    def reads(self) -> Hashable:
        """Targets that are equal in this have equal `logits`, and so share the model's rows."""
        return None

    def logits(self, outputs: Tensor) -> Tensor:
        """From the model's `[rows, numbers]` to `[rows, classes]`, or to `[rows, 1]` for a score."""
        return outputs

    def value(self, logits: Tensor) -> Tensor:
        """The explained number: the prediction's log-odds, or the score."""
        return log_odds(logits, self.index)
