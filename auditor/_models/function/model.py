"""The `Model` for a function of texts. It has no inside."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from auditor._core.example import Example, ModelInputs
from auditor._core.hooks import Hooks
from auditor._core.model import TURN, Traits
from auditor._models.function.calling import Function
from auditor._models.meaning import Meaning, is_half_precision
from auditor._models.torch_model import TorchModel
from auditor._util.causes import Cause
from auditor._util.errors import AuditError

NO_INSIDE = Cause("only-a-function", "a predict function can only have words hidden")
NO_ATTENTION = Cause("only-a-function", "a predict function shows no attention; require shap or loo")
JITTER = 0.01  # in log-odds: a server's arithmetic may differ by this much between calls


@dataclass(frozen=True)
class Ruler:
    """Tells how far apart two sets of outputs are, beyond what their own rounding explains."""

    meaning: Meaning
    precision: float  # as a share of the output
    unit: float  # a log-odds, or a score's spread

    @classmethod
    def of(cls, meaning: Meaning, outputs: np.ndarray) -> "Ruler":
        spread = float(outputs.std()) or 1.0
        return cls(meaning, 2**-6 if is_half_precision(outputs) else 1e-6, spread if meaning.task.is_score else 1.0)

    def apart(self, one: np.ndarray, other: np.ndarray) -> float:
        if not np.array_equal(np.isnan(one), np.isnan(other)):
            return np.inf
        first, second = (self.meaning.logits(torch.from_numpy(each)).numpy() for each in (one, other))
        step = self.meaning.step if self.meaning.step < 0.05 else 0  # a coarser one is no rounding of a finer number
        rounded = np.isclose(one, other, rtol=self.precision, atol=1.01 * step, equal_nan=True)
        return float(np.abs(first - second)[~rounded].max(initial=0)) / self.unit


@dataclass
class FunctionModel(TorchModel):
    traits: Traits
    function: Function
    ruler: Ruler
    known: tuple[Sequence[ModelInputs], np.ndarray]  # one batch, with its outputs at load

    def __post_init__(self) -> None:
        self.module = nn.Module()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with TURN, torch.no_grad():
            yield

    def outputs(self, rows: Sequence[ModelInputs], hooks: Hooks) -> Tensor:
        if hooks.embeddings or hooks.attention:
            raise _no_inside()
        return self.ruler.meaning.logits(torch.from_numpy(self.function(rows)))[:, None]

    def embeddings(self, inputs: ModelInputs) -> tuple[Tensor, ...]:
        raise _no_inside()

    def with_module(self, module: nn.Module) -> TorchModel:
        raise _no_inside()

    def with_dropout(self, samples: int, example: Example) -> None:
        raise AuditError("--samples turns a module's dropout on, and this model is a function. Leave it out.")

    def confirm(self) -> None:
        rows, before = self.known
        if self.ruler.apart(before, self.function(rows)) > 2 * JITTER:
            raise AuditError(
                "The function's outputs changed during the audit, so the results are of no one model. "
                "Audit it while nothing trains or replaces the model behind it."
            )


def _no_inside() -> AuditError:
    return AuditError(
        "The model is only a function of texts, so its weights and embeddings cannot be reached. "
        "Use methods and checks that hide words, or give the module to auditor.wrap."
    )
