"""Attention as a heatmap: the last site, one layer, one head, or all layers rolled out (Abnar and Zuidema 2020)."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from auditor._config.definitions import MethodInfo
from auditor._core.example import Example
from auditor._core.method import Attribute, Method, one_by_one
from auditor._core.model import Traits
from auditor._core.probe import Probe
from auditor._util.causes import Cause
from auditor._util.errors import AuditError

NO_LAYERS = Cause("no-layers", "the model has no self-attention layers")
_ACROSS = Cause(NO_LAYERS.code, "of a generator, only the attention from the answer to the sources is read", "auditor")


def _read_together(heatmap: Callable[[Probe, Example], np.ndarray]) -> Attribute:
    def attribute(probe: Probe, examples: Sequence[Example]) -> list[np.ndarray]:
        probe.attentions(examples)
        return [heatmap(probe, example) for example in examples]

    return attribute


def attention(probe: Probe, example: Example) -> np.ndarray:
    return example.per_unit(probe.attention(example)[-1].read.mean(0))


def all_layers(probe: Probe, example: Example) -> np.ndarray:
    return example.per_unit(np.concatenate([site.read for site in probe.attention(example)]).mean(0))


def rollout(probe: Probe, example: Example) -> np.ndarray:
    sites = probe.attention(example)
    flow = sites[-1].read.mean(0) if probe.traits.sites[-1].pooled else read_positions(example)
    for layer in reversed(probe.traits.layers):
        flow = (flow @ sites[layer].mean + flow) / 2
    return example.per_unit(flow)


def read_positions(example: Example) -> np.ndarray:
    """Equal weights on the positions that the model's output is read from."""
    return np.bincount(example.target.positions, minlength=example.length) / len(example.target.positions)


def one_layer(name: str) -> Method:
    """`attention:L` or `attention:L.H`."""
    layer, *heads = (int(number) - 1 for number in name.partition(":")[2].split("."))
    head = heads[0] if heads else None

    def attribute(probe: Probe, example: Example) -> np.ndarray:
        heads = probe.attention(example)[probe.traits.layers[layer]].read
        return example.per_unit(heads.mean(0) if head is None else heads[head])

    def unmet(traits: Traits) -> Cause | None:
        if reason := traits.no_attention or (None if traits.layers else NO_LAYERS):
            return reason
        # Unlike a model without layers, a number out of range is a slip that the user can mend.
        if layer >= len(traits.layers):
            raise AuditError(f"There is no {name} in this model. Choose a layer from 1 to {len(traits.layers)}.")
        heads = traits.sites[traits.layers[layer]].heads
        if head is not None and head >= heads:
            raise AuditError(f"There is no {name} in this model. Choose a head from 1 to {heads}.")
        return None

    return Method(
        replace(ATTENTION.info, name=name),
        _read_together(attribute),
        cost=lambda _, example: example.length,
        unmet=unmet,
        sites=lambda traits: [traits.layers[layer]],
        head=head,
    )


def no_layers(traits: Traits) -> Cause | None:
    """Of attention within the input."""
    return traits.no_attention or (_ACROSS if traits.is_cross else None if traits.layers else NO_LAYERS)


def _adapted(name: str, traits: Traits, _: object) -> Method:
    if name != ATTENTION.name:
        return one_layer(name)
    if traits.is_cross:  # a generator copies from its sources in whichever layer, and seldom in the last
        return replace(ATTENTION, attribute=_read_together(all_layers), sites=lambda traits: traits.layers)
    if not traits.additive:
        return ATTENTION
    # The weight of a step says nothing of which unit in it mattered. Each unit's term in the logit does.
    return replace(
        ATTENTION,
        info=replace(ATTENTION.info, signed=True),
        attribute=one_by_one(lambda probe, example: probe.contributions(example).mean(0)),
        each_sample=Probe.contributions,
    )


ATTENTION: Method = Method(
    MethodInfo("attention", reads_attention=True, numbered=2),
    _read_together(attention),
    cost=lambda _, example: example.length,
    unmet=lambda traits: traits.no_attention,
    sites=lambda traits: [len(traits.sites) - 1],
    adapted=_adapted,
)
ROLLOUT: Method = Method(
    MethodInfo("rollout", reads_attention=True),
    _read_together(rollout),
    unmet=no_layers,
    sites=lambda traits: range(len(traits.sites)),
    adapted=lambda _, traits, __: replace(ROLLOUT, opt_in=traits.is_cross),
)
METHODS = (ATTENTION, ROLLOUT)
