"""The gradient of the target's log-odds at the word embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from auditor._config.definitions import MethodInfo
from auditor._core.example import Example
from auditor._core.hooks import Hooks
from auditor._core.method import Method
from auditor._core.probe import Probe


@dataclass(frozen=True)
class Gradient:
    times_input: np.ndarray
    norm: np.ndarray


def gradients(probe: Probe, examples: Sequence[Example], fixed_attention: bool = False) -> list[Gradient]:
    """With `fixed_attention`, no gradient flows through the attention weights."""

    def in_one_pass(part: Sequence[Example]) -> list[Gradient]:
        leaves: list[Tensor] = []

        def detached(_: int, embedded: Tensor) -> Tensor:
            leaves.append(embedded.detach().requires_grad_())
            return leaves[-1]

        sites = range(len(probe.traits.sites) if fixed_attention else 0)
        target = probe.targets_under(part, Hooks(detached, lambda _, weights, __: weights.detach(), sites)).sum()
        if target.requires_grad:
            parts = torch.autograd.grad(target, leaves, materialize_grads=True)
        else:  # the words act through the attention alone
            parts = tuple(torch.zeros_like(leaf) for leaf in leaves)
        slopes, embedded = (torch.cat(list(each), -1).detach().cpu().double() for each in (parts, leaves))
        return [
            Gradient(example.per_unit(product[: example.length]), example.per_unit(norm[: example.length]))
            for example, product, norm in zip(part, (slopes * embedded).sum(-1), slopes.norm(dim=-1), strict=True)
        ]

    def compute(new: Sequence[Example]) -> list[Gradient]:
        with probe.gradients():
            return probe.in_passes(new, in_one_pass)

    return probe.all_remembered(examples, ("gradient", fixed_attention), compute)


GRADIENT = Method(
    MethodInfo("gradient", signed=True),
    lambda probe, examples: [each.times_input for each in gradients(probe, examples)],
    cost=lambda _, example: 2 * example.length,
    unmet=lambda traits: traits.no_gradients,
)
GRADIENT_NORM = Method(
    MethodInfo("gradient-norm"),
    lambda probe, examples: [each.norm for each in gradients(probe, examples)],
    unmet=lambda traits: traits.no_gradients,
)
METHODS = (GRADIENT, GRADIENT_NORM)
