"""`--samples` for an ordinary model: the same model with its dropout on (Gal and Ghahramani 2016)."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from auditor._core.batching import length_of
from auditor._core.example import NOISE, Example, ModelInputs
from auditor._core.hooks import Hooks
from auditor._core.model import Model
from auditor._models.discovery.short_inputs import agree_closely
from auditor._models.inputs.words import Words
from auditor._models.torch_model import TorchModel
from auditor._util.causes import Cause

_NO_EDITING = Cause("dropout-on", "attention is not edited under dropout", "auditor")


def with_dropout(
    free: TorchModel, plain: TorchModel, device: torch.device, samples: int, example: Example
) -> Model | None:
    """`free` is `plain` with nothing that holds its dropout off. None if dropout changes nothing."""
    noisy = Dropout(free, device, samples)
    tried = noisy.outputs([{**example.inputs, NOISE: np.array([0, 4])}], Hooks())[0]
    return None if agree_closely(plain.outputs([example.inputs], Hooks())[0].expand_as(tried), tried) else noisy


class Dropout(TorchModel):
    """An input's samples are copies of it in one seeded pass, so they depend on nothing else in the audit."""

    def __init__(self, plain: TorchModel, device: torch.device, samples: int) -> None:
        self.plain, self.module, self.device = plain, plain.module, device
        traits = plain.traits
        assert isinstance(traits.kind, Words)
        self.traits = replace(
            traits,
            kind=replace(traits.kind, ways=("mask",)),  # it keeps every shape, and so the very same dropout
            no_editing=traits.no_editing or _NO_EDITING,
            samples=samples,
            samples_are_rows=True,
            max_rows=1,
            pads=False,
        )

    def outputs(self, rows: Sequence[ModelInputs], hooks: Hooks) -> Tensor:
        (inputs,), traits = rows, self.plain.traits
        seed, samples = inputs[NOISE].tolist()
        most = traits.max_rows or max(1, traits.batch_tokens // length_of(inputs))
        passes = [min(most, samples - first) for first in range(0, samples, most)]
        shared = _SharedHooks(hooks, samples)
        with self._dropout_on(seed):
            outputs = [self.plain.outputs([_without_noise(inputs)] * count, shared.hooks) for count in passes]
        shared.show_attention()
        return torch.cat(outputs).transpose(0, 1)

    def embeddings(self, inputs: ModelInputs) -> tuple[Tensor, ...]:
        return self.plain.embeddings(_without_noise(inputs))

    @contextmanager
    def _dropout_on(self, seed: int) -> Iterator[None]:
        # A module with buffers, such as a batch norm, would update them in training mode.
        parts = [part for part in self.module.modules() if not list(part.buffers(recurse=False))]
        device = self.device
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


class _SharedHooks:
    """Hooks that were written for one row, applied to its copies. Attention is shown to them as their mean."""

    def __init__(self, of_one_row: Hooks, samples: int) -> None:
        self._one, self._samples = of_one_row, samples
        self._embedded: dict[int, Tensor] = {}
        self._totals: dict[int, tuple[Tensor, Tensor]] = {}
        self.hooks = Hooks(
            of_one_row.embeddings and self._embeddings,
            self._attention,
            of_one_row.sites,
            as_written=of_one_row.as_written,
        )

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
