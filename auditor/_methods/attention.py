"""Attention as a heatmap: the last site, one layer, one head, or all layers rolled out (Abnar and Zuidema 2020)."""

from dataclasses import replace

import numpy as np

from auditor._core.method import Method, one_by_one
from auditor._core.model import Example, Traits
from auditor._core.probe import Probe
from auditor._util.errors import AuditError


def attention(probe: Probe, example: Example) -> np.ndarray:
    return example.per_unit(probe.attention(example)[-1].read.mean(0))


def rollout(probe: Probe, example: Example) -> np.ndarray:
    sites = probe.attention(example)
    flow = sites[-1].read.mean(0) if probe.traits.sites[-1].pooled else read_positions(example)
    for layer in reversed(probe.traits.layers):
        flow = (flow @ sites[layer].mean + flow) / 2
    return example.per_unit(flow)


def read_positions(example: Example) -> np.ndarray:
    """Equal weights on the positions that the model's output is read from."""
    return np.bincount(example.read_rows, minlength=example.length) / len(example.read_rows)


def head_read_by(name: str) -> int | None:
    """The one head that a method shows, counted from 0; None if it shows them all."""
    head = name.partition(":")[2].partition(".")[2]
    return int(head) - 1 if head else None


def one_layer(name: str) -> Method:
    """`attention:L` or `attention:L.H`."""
    layer, head = int(name.partition(":")[2].partition(".")[0]) - 1, head_read_by(name)

    def attribute(probe: Probe, example: Example) -> np.ndarray:
        heads = probe.attention(example)[probe.traits.layers[layer]].read
        return example.per_unit(heads.mean(0) if head is None else heads[head])

    def unmet(traits: Traits) -> str | None:
        if reason := no_layers(traits):
            return reason
        # Unlike a model without layers, a number out of range is a slip that the user can mend.
        if layer >= len(traits.layers):
            raise AuditError(f"There is no {name} in this model. Choose a layer from 1 to {len(traits.layers)}.")
        heads = traits.sites[traits.layers[layer]].heads
        if head is not None and head >= heads:
            raise AuditError(f"There is no {name} in this model. Choose a head from 1 to {heads}.")
        return None

    return Method(
        name,
        one_by_one(attribute),
        cost=lambda _, example: example.length,
        unmet=unmet,
        sites=lambda traits: [traits.layers[layer]],
    )


def no_layers(traits: Traits) -> str | None:
    return traits.no_attention or (None if traits.layers else "the model has no self-attention layers")


ATTENTION = Method(
    "attention",
    one_by_one(attention),
    cost=lambda _, example: example.length,
    unmet=lambda traits: traits.no_attention,
    sites=lambda traits: [len(traits.sites) - 1],
)
# In a series, a step's weight says nothing of which variable mattered. The heatmap is each cell's contribution.
CONTRIBUTIONS = replace(
    ATTENTION,
    attribute=one_by_one(lambda probe, example: probe.contributions(example).mean(0)),
    signed=True,
    each_sample=Probe.contributions,
)
ROLLOUT = Method(
    "rollout",
    one_by_one(rollout),
    cost=lambda _, example: 1,
    unmet=no_layers,
    sites=lambda traits: range(len(traits.sites)),
)
