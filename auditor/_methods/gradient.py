"""The gradient of the target's log-odds at the word embeddings."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from auditor._config.definitions import MethodInfo
from auditor._core.example import Example
from auditor._core.hooks import Hooks
from auditor._core.method import Method, one_by_one
from auditor._core.probe import Probe


@dataclass(frozen=True)
class Gradient:
    times_input: np.ndarray
    norm: np.ndarray


def gradient(probe: Probe, example: Example, fixed_attention: bool = False) -> Gradient:
    """With `fixed_attention`, no gradient flows through the attention weights."""

    def compute() -> Gradient:
        leaves: list[Tensor] = []

        def detached(_: int, embedded: Tensor) -> Tensor:
            leaves.append(embedded.detach().requires_grad_())
            return leaves[-1]

        sites = range(len(probe.traits.sites) if fixed_attention else 0)
        with probe.gradients():
            logits = probe.run(example, 1, Hooks(detached, lambda _, weights, __: weights.detach(), sites))
            target = example.target.value(logits).sum()
            if target.requires_grad:
                parts = torch.autograd.grad(target, leaves, materialize_grads=True)
            else:  # the words act through the attention alone
                parts = tuple(torch.zeros_like(leaf) for leaf in leaves)
        slope, embedded = (torch.cat(list(each), -1)[0].detach().cpu().double() for each in (parts, leaves))
        return Gradient(
            example.per_unit((slope * embedded).sum(-1).numpy()), example.per_unit(slope.norm(dim=-1).numpy())
        )

    return probe.remembered(example, ("gradient", fixed_attention), compute)


GRADIENT = Method(
    MethodInfo("gradient", signed=True),
    one_by_one(lambda probe, example: gradient(probe, example).times_input),
    cost=lambda _, example: 2 * example.length,
    unmet=lambda traits: traits.no_gradients,
)
GRADIENT_NORM = Method(
    MethodInfo("gradient-norm"),
    one_by_one(lambda probe, example: gradient(probe, example).norm),
    unmet=lambda traits: traits.no_gradients,
)
METHODS = (GRADIENT, GRADIENT_NORM)
