"""RETAIN's contributions, for any module in which they hold.

With its step weights and its gates held fixed, such a module's logit is linear in the series. A cell's term is then its
value times its slope.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from auditor._core.precision import with_gradients
from auditor._hooks.mode import OTHER, Call, Handler
from auditor._models.series.running import Batch, Runner, alike
from auditor._models.series.step_weights import Edit, StepWeights

_GATES = ("softmax", "sigmoid", f"{OTHER} tanh")
_EXACT = 1e-4


@dataclass(frozen=True)
class Terms:
    runner: Runner
    weights: StepWeights

    def of(self, batch: Batch, directions: Tensor, edit: Edit = lambda weights: weights) -> Tensor:
        """`[rows, steps, variables]`: each cell's term in the outputs, weighed by `[rows, numbers]` directions."""
        return self._slopes(batch, directions, edit) * self._series(batch)

    def hold(self, batches: Sequence[Batch]) -> bool:
        """They add up, each acts through its own step's weight, and nothing reaches the output past the weights."""
        nothing = [self.weights.output_with(self.runner, each, each.values.new_zeros(1)) for each in batches]
        if not all(alike(row, nothing[0][0], _EXACT) for output in nothing for row in output):
            return False
        return all(map(self._add_up, batches)) and self._stay_in_their_step(batches[0])

    def have_own_gates(self, batch: Batch) -> bool:
        """Whether a cell's slope varies by more than its step's weight, as under RETAIN's beta."""
        slopes = self._slopes(batch, self._some_direction(batch), lambda own: torch.ones_like(own) / batch.steps)
        return not alike(slopes * batch.steps, slopes[:1, :1].expand_as(slopes) * batch.steps, _EXACT)

    def _series(self, batch: Batch) -> Tensor:
        return torch.where(batch.observed, batch.values.detach() + self.runner.origin, 0)

    def _slopes(self, batch: Batch, directions: Tensor, edit: Edit) -> Tensor:
        with with_gradients():
            values = batch.values.detach().requires_grad_()
            total = (self._held(batch.of(values), edit, {}) * directions.to(values)).sum()
            if not total.requires_grad:
                return torch.zeros_like(batch.values)
            return torch.autograd.grad(total, values, materialize_grads=True)[0]

    def _held(self, batch: Batch, edit: Edit, gates: dict[Call, Tensor]) -> Tensor:
        """The outputs, with no gradient through any gate. Those in `gates` are reused, and the others added to it."""
        own = self.weights.handler(self.runner, batch, edit)

        def handler_for(call: Call) -> Handler | None:
            def hold(result: Tensor, source: Any) -> Tensor:
                result = own[call](result, source) if call in own else result
                return gates.setdefault(call, result.detach()).clone()

            return hold if call in own or call.kind in _GATES else None

        return self.runner.run(batch, also=(*_GATES, self.weights.call.kind), handler_for=handler_for)

    def _some_direction(self, batch: Batch) -> Tensor:
        width = self.runner.run(batch).shape[1]
        return torch.arange(1, width + 1).to(batch.values).square().expand(batch.rows, -1) / width**2

    def _add_up(self, batch: Batch) -> bool:
        gates: dict[Call, Tensor] = {}
        direction = self._some_direction(batch)
        whole = self._held(batch, lambda own: own, gates)
        zeros = self._held(batch.of(-self.runner.origin.expand_as(batch.values)), lambda own: own, gates)
        return alike(((whole - zeros) * direction).sum(1), self.of(batch, direction).sum((1, 2)), _EXACT)

    def _stay_in_their_step(self, batch: Batch) -> bool:
        for step in (0, batch.steps // 2, batch.steps - 1):
            only = (torch.arange(batch.steps) == step).to(batch.values)
            sizes = self._slopes(batch, self._some_direction(batch), only.expand_as).abs().sum((0, 2))
            if not sizes[step] > 0 or sizes.sum() - sizes[step] > _EXACT * sizes[step]:
                return False
        return True
