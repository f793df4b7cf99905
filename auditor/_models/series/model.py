"""The `Model` for a user's own time series module. A position is a cell, and the attention's keys are steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from auditor._core.example import Example, ModelInputs
from auditor._core.hooks import Hooks
from auditor._core.model import Model, Traits
from auditor._core.target import Target
from auditor._models.meaning import Meaning
from auditor._models.series.running import Runner, alike
from auditor._models.series.step_weights import StepWeights
from auditor._models.series.terms import Terms
from auditor._models.torch_model import TorchModel
from auditor._util.errors import AuditError


@dataclass
class OwnSeriesModel(TorchModel):
    traits: Traits
    runner: Runner
    meaning: Meaning
    weights: StepWeights | None
    known: tuple[ModelInputs, Tensor]  # one row, with its output at load

    def __post_init__(self) -> None:
        self.module = self.runner.module

    def outputs(self, rows: Sequence[ModelInputs], hooks: Hooks) -> Tensor:
        return self._outputs(rows, hooks, ())

    def score(self, rows: Sequence[ModelInputs], targets: Sequence[Target], hooks: Hooks | None = None) -> Tensor:
        if hooks is None or hooks.contributions is None:
            return super().score(rows, targets, hooks)
        outputs = self._outputs(rows, hooks, targets)
        return torch.stack([target.logits(own) for target, own in zip(targets, outputs, strict=True)])

    def _outputs(self, rows: Sequence[ModelInputs], hooks: Hooks, targets: Sequence[Target]) -> Tensor:
        batch = self.runner.batch(rows)
        if hooks.embeddings:
            batch = batch.of(hooks.embeddings(0, batch.values.flatten(1)[..., None]).reshape(batch.values.shape))
        used: list[Tensor] = []

        def edit(weights: Tensor) -> Tensor:
            assert hooks.attention is not None
            real = weights[:, :, None]
            edited = hooks.attention(0, real, real.detach().log())
            used.append(weights if edited is real else edited[:, :, 0])
            return used[0]

        is_hooked = hooks.attention and hooks.sites
        handlers = self.weights.handler(self.runner, batch, edit) if self.weights and is_hooked else {}
        outputs = self.runner.run(batch, handlers).cpu().double()
        if hooks.contributions and self.weights:
            directions = torch.stack([self._direction(target) for target in targets])
            terms = Terms(self.runner, self.weights).of(batch, directions, lambda own: used[0] if used else own)
            # The hook takes terms in favour of class 1, and turns them itself for any other.
            signs = torch.tensor([1 if target.index else -1 for target in targets])[:, None]
            terms = terms.flatten(1).cpu().double() * signs
            change = (hooks.contributions(terms[:, None])[:, 0] - terms).sum(1, keepdim=True) * signs
            outputs = outputs + change * directions / directions.square().sum(1, keepdim=True)
        return self.meaning.logits(outputs)[:, None]

    def _direction(self, target: Target) -> Tensor:
        """What the terms add up to: the log-odds of one class against the other, or else the target's own output."""
        width = self.meaning.width
        if self.traits.task.exclusive and width <= 2:
            return torch.tensor([-1.0, 1.0][-width:], dtype=torch.float64) * (1 if target.index else -1)
        return torch.eye(width, dtype=torch.float64)[target.column]

    def embeddings(self, inputs: ModelInputs) -> tuple[Tensor, ...]:
        return (self.runner.batch([inputs]).values.flatten(1)[..., None],)

    def with_module(self, module: nn.Module) -> Model:
        return replace(self, runner=replace(self.runner, module=module))

    def with_dropout(self, samples: int, example: Example) -> None:
        raise AuditError("--samples is not offered for a module from auditor.wrap_series. Leave it out.")

    def confirm(self) -> None:
        inputs, before = self.known
        if not alike(before, self.runner.run(self.runner.batch([inputs])), 1e-4):
            raise AuditError(
                "The model's output changed during the audit, so the results are of no one model. "
                "Keep its forward pass, and any other code, from changing its weights or settings."
            )
