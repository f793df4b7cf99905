"""Attention weighted by its gradient, and carried through the layers (Chefer et al. 2021)."""

import numpy as np
import torch
from torch import Tensor

from auditor._config.definitions import MethodInfo
from auditor._core.example import Example
from auditor._core.hooks import Hooks
from auditor._core.method import Method, one_by_one
from auditor._core.probe import Probe
from auditor._methods.attention import no_layers, read_positions


def attention_gradient(probe: Probe, example: Example) -> np.ndarray:
    relevance = _relevance(probe, example)
    # One row of (I + A_last) ... (I + A_first) is all that is shown, so no matrix product is needed.
    flow = relevance[-1].mean(0) if probe.traits.sites[-1].pooled else read_positions(example)
    for layer in reversed(probe.traits.layers):
        flow = flow + flow @ relevance[layer]
    return example.per_unit(flow)


def _relevance(probe: Probe, example: Example) -> list[np.ndarray]:
    """For each site, the mean over heads of max(0, weight * slope), as `[queries, keys]`."""
    seen: list[Tensor] = []
    offsets: list[Tensor] = []

    def watched(site: int, weights: Tensor, scores: Tensor) -> Tensor:
        # An added zero gives the slope without cutting the paths through the later layers' weights.
        seen.append(weights.detach())
        offsets.append(torch.zeros_like(weights, requires_grad=True))
        return weights + offsets[-1]

    with probe.gradients():
        logits = probe.run(example, 1, Hooks(attention=watched, sites=range(len(probe.traits.sites))))
        slopes = torch.autograd.grad(example.target.value(logits).sum(), offsets, materialize_grads=True)
    return [
        (weights * slope)[0].clamp(min=0).mean(0).cpu().double().numpy()
        for weights, slope in zip(seen, slopes, strict=True)
    ]


ATTENTION_GRADIENT = Method(
    MethodInfo("attention-gradient", reads_attention=True),
    one_by_one(attention_gradient),
    cost=lambda _, example: 2 * example.length,
    unmet=lambda traits: no_layers(traits) or traits.no_editing or traits.no_gradients,
    sites=lambda traits: range(len(traits.sites)),
)
METHODS = (ATTENTION_GRADIENT,)
