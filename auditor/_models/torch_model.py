"""What every model that is a torch module shares."""

import copy
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import groupby

import numpy as np
import torch
from torch import Tensor, nn

from auditor._core.example import Example, ModelInputs
from auditor._core.hooks import Hooks
from auditor._core.model import TURN, Model, Provenance
from auditor._core.outputs import finite
from auditor._core.precision import plain_floats
from auditor._core.target import Target
from auditor._hooks.state import State, parts_of
from auditor._util.causes import Cause


def on_device(module: nn.Module, device: torch.device, provenance: Provenance, borrowed: bool) -> nn.Module:
    """In float32 at least. A module that the caller still holds is copied, if it must change."""
    tensors = [*module.parameters(), *module.buffers()]
    narrow = any(tensor.dtype in (torch.float16, torch.bfloat16) for tensor in tensors)
    if narrow or any(tensor.device != torch.empty(0, device=device).device for tensor in tensors):
        with torch.no_grad():  # or a scripted module's copy would hang on the original's graph
            module = (copy.deepcopy(module) if borrowed else module).to(device)
    if narrow:
        module.float()
        provenance.notes.append("The weights are half precision; the audit ran in float32.")
    return module


@contextmanager
def frozen(module: nn.Module) -> Iterator[None]:
    """In eval mode and without gradients, for this thread alone to use."""
    with TURN, plain_floats(), torch.no_grad():
        found, parts = State(module), parts_of(module)
        modes = [part.training for part in parts]
        trainable = [
            each for part in parts for each in part._parameters.values() if each is not None and each.requires_grad
        ]
        try:
            if any(modes):
                module.eval()
            for parameter in trainable:
                parameter.requires_grad_(False)
            yield
        finally:
            if found.has_other_parts:
                found.restore()
            for part, training in zip(parts, modes, strict=True):
                if part.training != training:
                    part.training = training
            for parameter in trainable:
                parameter.requires_grad_(True)


def with_weights_redrawn(module: nn.Module, rng: np.random.Generator) -> nn.Module:
    """A copy. Each tensor keeps its mean and spread, so that the output stays in range."""
    module = copy.deepcopy(module)
    for weights in module.parameters():
        if weights.is_floating_point() and weights.numel() > 1:
            drawn = rng.standard_normal(weights.shape, dtype=np.float32)
            weights.data = torch.from_numpy(drawn).to(weights) * weights.std() + weights.mean()
    return module


def stack(rows: Sequence[ModelInputs], device: torch.device) -> dict[str, Tensor]:
    return {name: torch.from_numpy(np.stack([inputs[name] for inputs in rows])).to(device) for name in rows[0]}


class TorchModel(Model):
    """A family gives its whole outputs. They never outlive the call: only what each target reads is returned."""

    @abstractmethod
    def outputs(self, rows: Sequence[ModelInputs], hooks: Hooks) -> Tensor:
        """`[rows, samples, numbers]`, as float64 on the CPU."""

    def with_module(self, module: nn.Module) -> Model:
        """The same family and traits, for a copy of its module."""
        raise NotImplementedError

    def redrawn(self, rng: np.random.Generator) -> Model:
        other = self.with_module(with_weights_redrawn(self.module, rng))
        other.traits = self.traits
        return other

    def in_use(self) -> AbstractContextManager[None]:
        return frozen(self.module)

    def predict(
        self, examples: Sequence[Example], rngs: Sequence[np.random.Generator], hooks: Hooks
    ) -> list[tuple[Target, Tensor] | Cause]:
        def predicted(example: Example, outputs: Tensor, rng: np.random.Generator) -> tuple[Target, Tensor] | Cause:
            target = self.traits.task.choose(example, finite(outputs, example.record.row), rng)
            return target if isinstance(target, Cause) else (target, target.logits(outputs).clone())

        return list(map(predicted, examples, self.outputs([example.inputs for example in examples], hooks), rngs))

    def score(self, rows: Sequence[ModelInputs], targets: Sequence[Target], hooks: Hooks | None = None) -> Tensor:
        runs = [list(run) for _, run in groupby(targets, lambda target: target.reads)]
        parts = self.outputs(rows, hooks or Hooks()).split([len(run) for run in runs])
        return torch.cat(
            [
                run[0].logits(part.flatten(0, 1)).unflatten(0, part.shape[:2])
                for run, part in zip(runs, parts, strict=True)
            ]
        )
