"""Attention as a heatmap: the last site's weights, or all layers' rolled out (Abnar and Zuidema 2020)."""

import numpy as np

from auditor._methods.method import Method, one_by_one
from auditor._model import Example, Traits
from auditor._probe import Probe


def attention(probe: Probe, example: Example) -> np.ndarray:
    return example.per_unit(probe.attention(example)[-1].read.mean(0))


def rollout(probe: Probe, example: Example) -> np.ndarray:
    sites = probe.attention(example)
    if probe.traits.sites[-1].pooled:
        flow = sites[-1].read.mean(0)
    else:
        flow = np.bincount(example.read_rows, minlength=example.length) / len(example.read_rows)
    for layer in reversed(probe.traits.layers):
        flow = (flow @ sites[layer].mean + flow) / 2
    return example.per_unit(flow)


def _no_layers(traits: Traits) -> str | None:
    return traits.no_attention or (None if traits.layers else "the model has no self-attention layers")


ATTENTION = Method(
    "attention",
    one_by_one(attention),
    cost=lambda _, example: example.length,
    unmet=lambda traits: traits.no_attention,
    sites=lambda traits: [len(traits.sites) - 1],
)
ROLLOUT = Method(
    "rollout",
    one_by_one(rollout),
    cost=lambda _, example: 1,
    unmet=_no_layers,
    sites=lambda traits: range(len(traits.sites)),
)
