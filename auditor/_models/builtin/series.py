"""The `Model` for the time series classifiers that `auditor train` builds. A position is a cell."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from auditor._core.model import NOISE, Edit, Example, ModelInputs, Site, Traits, Unit
from auditor._core.outputs import mean_of_samples, two_classes
from auditor._data import Record
from auditor._data.series import SeriesRecord
from auditor._models.targets.tasks import aimed_at_class
from auditor._nets.retain import Attended, Noise, Retain

CELLS = "cells"  # standardised, step after step; 0 where missing or hidden
ATTENTION_IN_WORDS = "each cell's term in the logit: the step's weight, times the gated weight of the cell's value"
_NUMBERS_PER_PASS = 2**19  # in each of the samples' tensors; more would fall out of a processor's caches


@dataclass(frozen=True)
class SeriesEncoder:
    """A unit's `segment` is its variable's place in the data, and `start` is its step."""

    net: Retain
    limit: int
    names: tuple[str, ...]  # in the data's order
    order: tuple[int, ...]  # for each of the model's variables, its place in the data
    sha256: str | None = None
    mask_id: int | None = None
    pad_id: int | None = None

    def encode(self, record: Record, limit: int) -> Example:
        assert isinstance(record, SeriesRecord)
        values = record.series[:limit, self.order]
        # A variable's cells are numbered together, so that a run of units stays within it.
        variables, steps = np.nonzero(~np.isnan(values.T))
        unit_of = np.full(values.shape, -1)
        unit_of[steps, variables] = np.arange(len(steps))
        places = np.array(self.order)[variables].tolist()
        units = tuple(Unit(self.names[at], at, step, step + 1) for at, step in zip(places, steps.tolist(), strict=True))
        cells = self.net.standardised(torch.tensor(values, device=self.net.mean.device)).cpu().numpy().ravel()
        return Example(record, {CELLS: cells}, units, unit_of.ravel(), len(record.series) > limit, steps=len(values))


@dataclass(frozen=True)
class SeriesModel:
    net: Retain
    device: torch.device
    labels: tuple[str, ...]
    samples: int  # 0 for a model without noise
    dropout: bool

    @cached_property
    def traits(self) -> Traits:
        settings, samples = self.net.settings, max(1, self.samples)
        per_step = max(settings.embedding_size, settings.hidden_size) * samples
        return Traits(
            "classes",
            self.labels,
            "mask",  # a deleted value is a missing one, and that too is read as the mean
            (Site("alpha", pooled=True, heads=samples),),
            batch_tokens=max(1, _NUMBERS_PER_PASS * settings.variables // per_step),
            resumes=True,
            series=True,
            samples=self.samples,
        )

    def hidden(self, example: Example, keep: np.ndarray) -> ModelInputs:
        return {**example.inputs, CELLS: np.where(np.append(keep, False)[example.unit_of], example.inputs[CELLS], 0)}

    def baseline(self, example: Example) -> ModelInputs:
        return self.hidden(example, np.zeros(len(example.units), bool))

    def forward(self, all_inputs: list[ModelInputs], edit: Edit | None = None) -> Tensor:
        """Each sample's logit."""
        edit, net = edit or Edit(), self.net
        cells = self._cells(all_inputs[:1] if edit.prefix else all_inputs)
        steps = self._as_steps(edit.embeddings(0, cells) if edit.embeddings else cells)
        noise = self._noise_of(all_inputs, steps.shape[1])
        attended: Attended = edit.prefix or net.attend(steps, noise)
        alpha = attended.alpha.expand(len(all_inputs), -1, -1)
        if edit.attention and edit.sites:
            alpha = edit.attention(0, alpha[:, :, None], alpha[:, :, None].detach().log())[:, :, 0].to(steps)
        if edit.contributions is None:
            return net.logits(alpha, attended.values, noise).cpu().double()
        terms = edit.contributions(net.contributions(steps, alpha, attended.beta, noise).flatten(2))
        return (terms.sum(-1) + net.bias(alpha, attended.values, noise)).cpu().double()

    def embeddings(self, inputs: ModelInputs) -> tuple[Tensor, ...]:
        return (self._cells([inputs]),)

    def aim(self, example: Example, output: Tensor, rng: np.random.Generator) -> Example | str:
        return aimed_at_class(example, self.logits(example, output[None]), self.labels)

    def logits(self, example: Example, outputs: Tensor) -> Tensor:
        return mean_of_samples(two_classes(outputs))

    def prefix(self, inputs: ModelInputs, site: int) -> Attended:
        steps = self._as_steps(self._cells([inputs]))
        return self.net.attend(steps, self._noise_of([inputs], steps.shape[1]))

    def _cells(self, all_inputs: list[ModelInputs]) -> Tensor:
        return torch.from_numpy(np.stack([inputs[CELLS] for inputs in all_inputs])).to(self.device)[..., None]

    def _as_steps(self, cells: Tensor) -> Tensor:
        return cells.reshape(len(cells), -1, self.net.settings.variables)

    def _noise_of(self, all_inputs: list[ModelInputs], steps: int) -> Noise:
        draws = [(int(inputs[NOISE][0]), int(inputs[NOISE][1])) if self.samples else (0, 1) for inputs in all_inputs]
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
