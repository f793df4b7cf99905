"""`--samples` for an ordinary model: the same model with its dropout on (Gal and Ghahramani 2016)."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from auditor._core.model import NOISE, Edit, Example, Model, ModelInputs, Traits
from auditor._core.outputs import mean_of_samples
from auditor._models.builtin.series import SeriesModel
from auditor._models.discovery.short_inputs import agree_closely
from auditor._models.discovery.text_model import TextModel
from auditor._models.targets.tasks import aimed_at_class
from auditor._util.errors import AuditError

NO_DROPOUT = "the model has no dropout for --samples to turn on"


def with_dropout(model: Model, samples: int, example: Example) -> Model | None:
    """None if dropout changes nothing."""
    if model.traits.task != "classes":
        raise AuditError(f"--samples is for classifiers, and this model's task is '{model.traits.task}'. Leave it out.")
    if isinstance(model, SeriesModel):
        return replace(model, samples=samples, dropout=True)
    assert isinstance(model, TextModel)
    # Masking keeps every tensor's shape, and so gives a perturbed copy the very same dropout.
    masking = replace(model, traits=replace(model.traits, hide="mask"), hooked=replace(model.hooked, no_dropout=False))
    plain = model.forward([example.inputs])
    noisy = Dropout(masking, samples, plain.shape[1])
    tried = noisy.forward([{**example.inputs, NOISE: np.array([0, 4])}]).reshape(4, -1)
    return None if agree_closely(plain.expand_as(tried), tried) else noisy


@dataclass(frozen=True)
class Dropout:
    """An input's samples are copies of it in one seeded pass, so they depend on nothing else in the audit."""

    plain: TextModel
    samples: int
    width: int  # of one sample's output

    @cached_property
    def traits(self) -> Traits:
        traits = self.plain.traits
        editing = traits.no_editing or "attention is not edited under dropout"
        return replace(traits, samples=self.samples, samples_are_rows=True, max_rows=1, no_editing=editing)

    def hidden(self, example: Example, keep: np.ndarray) -> ModelInputs:
        return self.plain.hidden(example, keep)

    def baseline(self, example: Example) -> ModelInputs:
        return self.plain.baseline(example)

    def forward(self, all_inputs: list[ModelInputs], edit: Edit | None = None) -> Tensor:
        (inputs,), edit = all_inputs, edit or Edit()
        seed, samples = inputs[NOISE].tolist()
        inputs, traits = _without_noise(inputs), self.plain.traits
        most = traits.max_rows or max(1, traits.batch_tokens // len(next(iter(inputs.values()))))
        passes = [min(most, samples - first) for first in range(0, samples, most)]
        shared = _SharedEdit(edit, samples)
        with self._dropout_on(seed):
            outputs = [self.plain.forward([inputs] * rows, shared.edit) for rows in passes]
        shared.show_attention()
        return torch.cat(outputs).reshape(1, -1)

    def embeddings(self, inputs: ModelInputs) -> tuple[Tensor, ...]:
        return self.plain.embeddings(_without_noise(inputs))

    def aim(self, example: Example, output: Tensor, rng: np.random.Generator) -> Example | str:
        return aimed_at_class(example, self.logits(example, output[None]), self.traits.labels)

    def logits(self, example: Example, outputs: Tensor) -> Tensor:
        each = self.plain.logits(example, outputs.reshape(-1, self.width))
        return mean_of_samples(each.unflatten(0, (len(outputs), -1)))

    def prefix(self, inputs: ModelInputs, site: int) -> Any:
        return None

    @contextmanager
    def _dropout_on(self, seed: int) -> Iterator[None]:
        # A module with buffers, such as a batch norm, would update them in training mode.
        parts = [part for part in self.plain.hooked.module.modules() if not list(part.buffers(recurse=False))]
        device = self.plain.device
        with torch.random.fork_rng(devices=[] if device.type == "cpu" else [device], device_type=_forked(device)):
            torch.manual_seed(seed)
            try:
                for part in parts:
                    part.training = True
                yield
            finally:
                for part in parts:
                    part.training = False


def _forked(device: torch.device) -> str:
    return "cuda" if device.type == "cpu" else device.type


def _without_noise(inputs: ModelInputs) -> ModelInputs:
    return {name: values for name, values in inputs.items() if name != NOISE}


class _SharedEdit:
    """An edit that was written for one row, applied to its copies. Attention is shown to it as their mean."""

    def __init__(self, of_one_row: Edit, samples: int) -> None:
        self._one, self._samples = of_one_row, samples
        self._embedded: dict[int, Tensor] = {}
        self._totals: dict[int, tuple[Tensor, Tensor]] = {}
        self.edit = Edit(of_one_row.embeddings and self._embeddings, self._attention, of_one_row.sites)

    def show_attention(self) -> None:
        for site, (total, scores) in self._totals.items():
            assert self._one.attention is not None
            self._one.attention(site, total / self._samples, scores)

    def _embeddings(self, number: int, embedded: Tensor) -> Tensor:
        assert self._one.embeddings is not None
        if number not in self._embedded:
            self._embedded[number] = self._one.embeddings(number, embedded[:1])
        return self._embedded[number].expand_as(embedded)

    def _attention(self, site: int, weights: Tensor, scores: Tensor) -> Tensor:
        earlier = self._totals[site][0] if site in self._totals else 0
        self._totals[site] = earlier + weights.sum(0, keepdim=True), scores[:1]
        return weights
