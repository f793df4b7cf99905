"""What a heatmap is fitted to: how each text's prediction answers to hidden words."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch

from auditor._checks import decisive
from auditor._core.audit import Audit
from auditor._core.example import Example
from auditor._methods.fitted.signals import Signals, by_unit
from auditor._methods.groups import neighbour_groups
from auditor._util.failures import ModelFailed, isolating

HIDDEN_SHARES = np.linspace(0.15, 0.85, 10)
_LIGHTEST = 4  # of those. A prediction that one of them overturns is likely to rest on a single word
_SEARCH = 5  # whole passes for each text, on average, that go into finding such words
_MOST_GROUPS, _AT_ONCE = 64, 2**13


@dataclass
class Reaction:
    example: Example
    hidden: np.ndarray  # [hidings, units]
    drops: np.ndarray  # [hidings], of the explained number
    whole: np.ndarray = field(default_factory=partial(np.zeros, 0))  # the model's [outputs]
    outputs: np.ndarray = field(default_factory=partial(np.zeros, 0))  # [hidings, outputs]
    # For each layer: the [hidings, width] sums of the hidden words' states, less the text's mean; and that mean.
    sums: list[np.ndarray] = field(default_factory=list)
    means: list[np.ndarray] = field(default_factory=list)
    decisive: list[np.ndarray] = field(default_factory=list)  # sets of units whose hiding overturns the prediction

    @property
    def reacts(self) -> bool:
        return bool(np.abs(self.drops).max() >= decisive.REACTION)


def react(audit: Audit, examples: Sequence[Example], query: int) -> list[Reaction]:
    probe, found = audit.probe, list[Reaction]()
    tokens = sum(each.length for each in examples)
    masks = probe.traits.hide == "mask"
    cost = tokens * (1 + len(HIDDEN_SHARES) * (1 if masks else 0.55))
    audit.meter.progress.begin(
        f"Hiding {probe.traits.kind.nouns.units} in {len(examples):,} texts", cost + tokens * (_SEARCH + 1)
    )
    with audit.meter.stage("hidings", cost):
        for group in in_groups(examples):
            own = isolating(group, lambda part: _reactions(audit, part, query))
            found += [each for each in own if not isinstance(each, ModelFailed)]
            audit.forget()
    with audit.meter.stage("decisive", tokens * _SEARCH):
        _find_decisive(audit, found, tokens * _SEARCH)
    return found


def in_groups(examples: Sequence[Example]) -> list[list[Example]]:
    """Of like lengths, so that they share passes, and few enough that their states fit in memory."""
    groups: list[list[Example]] = [[]]
    for example in sorted(examples, key=lambda each: each.length):
        groups += [[]] * ((len(groups[-1]) + 1) * example.length > _AT_ONCE and bool(groups[-1]))
        groups[-1].append(example)
    return groups


def _reactions(audit: Audit, examples: Sequence[Example], query: int) -> list[Reaction]:
    probe = audit.probe
    hidings = [_hidings(probe.rng(example, "fit"), example) for example in examples]
    if probe.traits.is_cross:  # its heads are all that is read of it
        effects = probe.hide(examples, [~hidden for hidden in hidings])
        return [
            Reaction(each, hidden, -effect.shift)
            for each, hidden, effect in zip(examples, hidings, effects, strict=True)
        ]
    states = probe.read(examples, Signals(query))
    keeps = [np.vstack([np.ones_like(hidden[:1]), ~hidden]) for hidden in hidings]
    found = []
    for example, hidden, seen, outputs in zip(examples, hidings, states, probe.outputs(examples, keeps), strict=True):
        values = example.target.value(example.target.logits(torch.from_numpy(outputs))).numpy()
        layers = [by_unit(example, each).T for each in seen.states]
        flags = hidden.astype(np.float32) - hidden.mean(0, dtype=np.float32)
        means = [each.mean(0) for each in layers]
        sums = [flags @ (each - mean) for each, mean in zip(layers, means, strict=True)]
        found.append(Reaction(example, hidden, values[0] - values[1:], outputs[0], outputs[1:], sums, means))
    return found


def _hidings(rng: np.random.Generator, example: Example) -> np.ndarray:
    """Neighbours in a long text go together, as they do for `loo`."""
    groups = neighbour_groups(example, _MOST_GROUPS)
    count = groups[-1] + 1
    sizes = np.clip(np.round(HIDDEN_SHARES * count), 1, count - 1)
    return (rng.random((len(sizes), count)).argsort(1) < sizes[:, None])[:, groups]


def _find_decisive(audit: Audit, reactions: Sequence[Reaction], tokens: float) -> None:
    probe = audit.probe

    def overturns(each: Reaction) -> int:
        return int(decisive.overturning(-each.drops[:_LIGHTEST], probe.margin(each.example)).sum())

    chosen = {}
    for each in sorted(filter(overturns, reactions), key=overturns, reverse=True):
        if (tokens := tokens - decisive.cost(probe.traits, each.example)) >= 0:
            chosen[each.example] = each
    for group in in_groups(list(chosen)):
        for example, own in zip(group, isolating(group, lambda part: decisive.find_decisive(probe, part)), strict=True):
            if not isinstance(own, ModelFailed):
                chosen[example].decisive = [each.units for each in own if each.direction > 0]
        audit.forget()
