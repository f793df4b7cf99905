"""Attention weighted by its gradient, and carried through the layers (Chefer et al. 2021)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from auditor._config.definitions import MethodInfo
from auditor._core.attention import unpadded
from auditor._core.example import Example
from auditor._core.hooks import Hooks
from auditor._core.method import Method
from auditor._core.probe import Probe
from auditor._methods.attention import no_layers, read_positions


def attention_gradient(probe: Probe, examples: Sequence[Example]) -> list[np.ndarray]:
    with probe.gradients():
        return probe.in_passes(examples, partial(_in_one_pass, probe))


def _in_one_pass(probe: Probe, examples: Sequence[Example]) -> list[np.ndarray]:
    seen: list[Tensor] = []
    offsets: list[Tensor] = []

    def watched(site: int, weights: Tensor, scores: Tensor) -> Tensor:
        # An added zero gives the slope without cutting the paths through the later layers' weights.
        seen.append(weights.detach())
        offsets.append(torch.zeros_like(weights, requires_grad=True))
        return weights + offsets[-1]

    targets = probe.targets_under(examples, Hooks(attention=watched, sites=range(len(probe.traits.sites))))
    slopes = torch.autograd.grad(targets.sum(), offsets, materialize_grads=True)
    by_site = [
        (weights * slope).clamp(min=0).mean(1, keepdim=True) for weights, slope in zip(seen, slopes, strict=True)
    ]
    return [_carried(probe, example, [each[row] for each in by_site]) for row, example in enumerate(examples)]


def _carried(probe: Probe, example: Example, by_site: Sequence[Tensor]) -> np.ndarray:
    sites = probe.traits.sites
    relevance = [unpadded(example, *pair)[0].cpu().double().numpy() for pair in zip(sites, by_site, strict=True)]
    # One row of (I + A_last) ... (I + A_first) is all that is shown, so no matrix product is needed.
    flow = relevance[-1].mean(0) if sites[-1].pooled else read_positions(example)
    for layer in reversed(probe.traits.layers):
        flow = flow + flow @ relevance[layer]
    return example.per_unit(flow)


ATTENTION_GRADIENT: Method = Method(
    MethodInfo("attention-gradient", reads_attention=True),
    attention_gradient,
    cost=lambda _, example: 2 * example.length,
    unmet=lambda traits: no_layers(traits) or traits.no_editing or traits.no_gradients,
    sites=lambda traits: range(len(traits.sites)),
    adapted=lambda _, traits, __: replace(ATTENTION_GRADIENT, opt_in=traits.is_cross),
)
METHODS = (ATTENTION_GRADIENT,)
