"""Do the highlighted words act through the attention weights? (After Jain and Wallace 2019.)"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from auditor._checks.erasure import NO_REACTION, erase, ranking, top_sizes
from auditor._config.definitions import CheckInfo, Measure
from auditor._core.audit import Audit
from auditor._core.check import Check, Explained
from auditor._core.example import Example
from auditor._core.hooks import Hooks
from auditor._core.method import Method
from auditor._core.model import Traits
from auditor._core.outputs import Effect
from auditor._core.probe import Probe

INFO = CheckInfo(
    "permutation",
    "Do the top {units} act through the attention weights?",
    (
        Measure(
            "moved",
            "Shuffling the weights acts like hiding its top {units}",
            share=True,
            threshold=2 / 3,
            needs_reaction=True,
            bar=0.8,
            version=2,
        ),
        Measure("tvd", "Change in the output on shuffling the weights", in_output_units=True),
        Measure("uniform_tvd", "Change in the output on making the weights equal", in_output_units=True),
    ),
    about="attention",
    gates=True,
)

POOLED_SHUFFLES = 100
TRANSFORMER_SHUFFLES = 15


def shuffle_count(traits: Traits) -> int:
    return TRANSFORMER_SHUFFLES if traits.layers else POOLED_SHUFFLES


def shuffled(probe: Probe, example: Example, sites: Sequence[int], head: int | None = None) -> Effect:
    """The effect of each shuffle of the weights among the words, and last that of equal weights.

    With `head`, the other heads are left alone, so that it gets no credit for their work.
    """
    count = shuffle_count(probe.traits)
    priorities = torch.from_numpy(_priorities(example, count + 1, probe.rng(example, "shuffles")))
    content = example.unit_of >= 0
    read = probe.attention(example)

    def edit(rows: slice, site: int, weights: Tensor) -> Tensor:
        permitted = read[site].permitted
        movable = torch.from_numpy(content[None] if permitted is None else permitted & content)
        # Each query's movable keys, in the order of priority, take the places of those keys in text order.
        places = (~movable).byte().argsort(dim=-1, stable=True)
        takers = priorities[rows, None].masked_fill(~movable, torch.inf).argsort(dim=-1, stable=True)
        source = torch.empty_like(takers).scatter_(-1, places.expand_as(takers), takers)
        edited = weights.gather(-1, source.to(weights.device)[:, None].expand_as(weights))
        if rows.stop == count + 1:
            movable = movable.to(weights.device)
            level = (weights[-1] * movable).sum(-1, keepdim=True) / movable.sum(-1, keepdim=True).clamp(min=1)
            edited[-1] = torch.where(movable, level, weights[-1])
        return _in_head(head, edited, weights)

    return probe.effect(example, probe.with_attention(example, count + 1, sites, edit))


def withdrawn(probe: Probe, example: Example, scores: np.ndarray, sites: Sequence[int], head: int | None) -> Effect:
    """For each size of erasure, the effect of handing the top words' weights to all other positions, in proportion."""
    order = ranking(probe, example, scores)
    stays = torch.from_numpy(np.stack([~np.isin(example.unit_of, order[:k]) for k in top_sizes(len(order))]))
    if probe.traits.additive:  # a unit's weight is its own, and no other takes it over
        without = Hooks(contributions=lambda terms: terms * stays[:, None].to(terms.device))
        return probe.effect(example, probe.run(example, len(stays), without))

    def edit(rows: slice, site: int, weights: Tensor) -> Tensor:
        left = weights * stays[rows, None, None].to(weights.device)
        total = left.sum(-1, keepdim=True)
        mass = weights.sum(-1, keepdim=True) if probe.traits.is_cross else 1  # the rest is on the answer so far
        return _in_head(head, torch.where(total > 0, left / total * mass, weights), weights)

    return probe.effect(example, probe.with_attention(example, len(stays), sites, edit))


def _second_hiding_shift(probe: Probe, example: Example, scores: np.ndarray) -> float:
    keep = np.argsort(ranking(probe, example, scores)) >= np.array(top_sizes(len(scores)))[:, None]
    return float(np.abs(probe.hide([example], [keep], probe.second_hiding)[0].shift).mean())


def _in_head(head: int | None, edited: Tensor, weights: Tensor) -> Tensor:
    if head is None:
        return edited
    own = torch.arange(weights.shape[1], device=weights.device) == head
    return torch.where(own[:, None, None], edited, weights)


def _priorities(example: Example, count: int, rng: np.random.Generator) -> np.ndarray:
    """Never the text's own order, which on a very short text would often be drawn and shuffles nothing."""
    priorities = rng.random((count, example.length))
    while len(example.content) > 1 and (unmoved := (np.diff(priorities[:, example.content]) > 0).all(1)).any():
        priorities[unmoved] = rng.random((unmoved.sum(), example.length))
    return priorities


def _measure(audit: Audit, group: Sequence[Explained], methods: Sequence[Method]) -> None:
    probe, findings = audit.probe, audit.findings
    for item, by_method in zip(group, erase(probe, group, methods), strict=True):
        for method in methods:
            erasures, sites, head = by_method[method.name], method.sites(probe.traits), method.head
            shuffle = partial(shuffled, probe, item.example.as_attended, sites, head)
            effect = probe.remembered(item.example, ("shuffled", *sites, head), shuffle)
            # Where other words stand in for the hidden ones, hiding does nothing, and any trifle would exceed it.
            enough = max(erasures.hiding_shift / 2, erasures.negligible_shift)
            # The mean, since half the shuffles may hand the weight to a word that says the same.
            acts = float(np.mean(np.abs(effect.shift[:-1])))
            if erasures.reacts and acts <= enough and (probe.traits.layers or probe.traits.additive):
                # A word can act by drawing weight away from the special tokens, which no shuffle gives back.
                # A term of a sum can act through weights that are alike at every step, which no shuffle changes.
                shifts = withdrawn(probe, item.example, item.scores[method.name], sites, head).shift
                acts = max(acts, float(np.abs(shifts).mean()))
            moved = acts > enough
            if erasures.reacts and erasures.negligible_shift < acts <= enough and probe.second_hiding:
                # The weights are not held to a change that only one way of hiding makes.
                moved = acts > _second_hiding_shift(probe, item.example, item.scores[method.name]) / 2
            values = {
                "moved": moved if erasures.reacts else None,
                "tvd": np.median(effect.tvd[:-1]),
                "uniform_tvd": effect.tvd[-1],
            }
            findings.measure(item.example, INFO, method.name, values, NO_REACTION)


def _cost(traits: Traits, example: Example, methods: Sequence[Method]) -> float:
    rows = shuffle_count(traits) + 1
    edits = {(min(method.sites(traits)), len(method.sites(traits)), method.head) for method in methods}
    resumed = [traits.resumes and (traits.is_cross or first == len(traits.sites) - 1) for first, *_ in edits]
    return sum(example.length + rows if short else example.length * rows for short in resumed)


CHECK = Check(INFO, on_examples=_measure, cost=_cost, unmet=lambda audit, _: audit.traits.no_editing)
