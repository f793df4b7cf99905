"""The `Model` for the time series classifiers that `auditor train` builds. A position is a cell."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from auditor._core.example import NOISE, Example, ModelInputs
from auditor._core.hooks import Hooks, Site
from auditor._core.model import Model, Traits
from auditor._core.outputs import two_classes
from auditor._models.inputs.cells import CELLS, Cells
from auditor._models.targets.classes import Classes
from auditor._models.torch_model import TorchModel
from auditor._nets.retain import Attended, Noise, Retain

ATTENTION_IN_WORDS = "each cell's term in the logit: the step's weight, times the gated weight of the cell's value"
_NUMBERS_PER_PASS = 2**19  # in each of the samples' tensors; more would fall out of a processor's caches


class SeriesModel(TorchModel):
    def __init__(
        self, net: Retain, cells: Cells, labels: tuple[str, ...], device: torch.device, samples: int, dropout: bool
    ) -> None:
        """`samples` is 0 for a model without noise."""
        self.net, self.module, self.device, self.samples, self.dropout = net, net, device, samples, dropout
        self._cells_read, settings = cells, net.settings
        per_step = max(settings.embedding_size, settings.hidden_size) * max(1, samples)
        self.traits = Traits(
            Classes(labels),
            cells,
            (Site("alpha", pooled=True, heads=max(1, samples)),),
            additive=True,
            samples=samples,
            batch_tokens=max(1, _NUMBERS_PER_PASS * settings.variables // per_step),
            light_positions=True,
            resumes=True,
        )

    def outputs(self, rows: Sequence[ModelInputs], hooks: Hooks) -> Tensor:
        return two_classes(self._logits(rows, hooks)).log_softmax(-1)

    def with_module(self, module: Any) -> Model:
        return SeriesModel(module, self._cells_read, self.traits.task.labels, self.device, self.samples, self.dropout)

    def with_dropout(self, samples: int, example: Example) -> Model:
        return SeriesModel(self.net, self._cells_read, self.traits.task.labels, self.device, samples, dropout=True)

    def _logits(self, rows: Sequence[ModelInputs], hooks: Hooks) -> Tensor:
        """`[rows, samples]`."""
        net = self.net
        cells = self._cells(rows[:1] if hooks.prefix else rows)
        steps = self._as_steps(hooks.embeddings(0, cells) if hooks.embeddings else cells)
        noise = self._noise_of(rows, steps.shape[1])
        attended: Attended = hooks.prefix or net.attend(steps, noise)
        alpha = attended.alpha.expand(len(rows), -1, -1)
        if hooks.attention and hooks.sites:
            alpha = hooks.attention(0, alpha[:, :, None], alpha[:, :, None].detach().log())[:, :, 0].to(steps)
        if hooks.contributions is None:
            return net.logits(alpha, attended.values, noise).cpu().double()
        terms = hooks.contributions(net.contributions(steps, alpha, attended.beta, noise).flatten(2))
        return (terms.sum(-1) + net.bias(alpha, attended.values, noise)).cpu().double()

    def embeddings(self, inputs: ModelInputs) -> tuple[Tensor, ...]:
        return (self._cells([inputs]),)

    def prefix(self, inputs: ModelInputs, site: int) -> Attended:
        steps = self._as_steps(self._cells([inputs]))
        return self.net.attend(steps, self._noise_of([inputs], steps.shape[1]))

    def _cells(self, rows: Sequence[ModelInputs]) -> Tensor:
        return torch.from_numpy(np.stack([inputs[CELLS] for inputs in rows])).to(self.device)[..., None]

    def _as_steps(self, cells: Tensor) -> Tensor:
        return cells.reshape(len(cells), -1, self.net.settings.variables)

    def _noise_of(self, rows: Sequence[ModelInputs], steps: int) -> Noise:
        draws = [(int(inputs[NOISE][0]), int(inputs[NOISE][1])) if self.samples else (0, 1) for inputs in rows]
        if len(set(draws)) == 1:
            return self._drawn(*draws[0], steps)
        by_row = [vars(self._drawn(*draw, steps)).values() for draw in draws]
        return Noise(*map(torch.cat, zip(*by_row, strict=True)))

    @cached_property
    def _drawn(self) -> Callable[[int, int, int], Noise]:
        @lru_cache(maxsize=64)
        def draw(seed: int, samples: int, steps: int) -> Noise:
            return self.net.noise(1, samples, steps, self.dropout, torch.Generator().manual_seed(seed))

        return draw
