"""Can a very different attention give the same prediction? (Jain and Wallace 2019.)"""

from collections.abc import Sequence
from math import log

import numpy as np

from auditor._checks import gate_adversary
from auditor._checks.adversary import STEPS, Adversary
from auditor._config.definitions import CheckInfo, Measure
from auditor._core.audit import Audit
from auditor._core.check import Check, Explained
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._core.model import Traits
from auditor._methods.attention import no_layers
from auditor._util.causes import Cause

INFO = CheckInfo(
    "adversarial",
    "Can a very different attention give the same prediction?",
    (
        Measure(
            "jsd",
            "Distance to another heatmap with the same output",
            bounds=(0, log(2)),
            higher_is_better=False,
            lower_bound_if="searched",
        ),
        Measure("tvd", "Change in the output under the other heatmap", higher_is_better=False),
        Measure("searched", "Found by a search, so only a lower bound", share=True, higher_is_better=False),
    ),
    only=("attention",),
)

DEAR_EXAMPLES = 32
NO_WEIGHT = Cause("no-weight", "no attention is on a word")
_TIED = Cause("tied-weights", "one level of a hierarchy cannot show every heatmap; audit both levels")


def _measure(audit: Audit, group: Sequence[Explained], methods: Sequence[Method]) -> None:
    probe, findings = audit.probe, audit.findings
    probe.attentions([item.example for item in group])
    for item in group:
        example, attended = item.example, item.example.as_attended
        if not probe.attention(example)[-1].read[:, attended.content].sum() > 0:
            findings.measure(example, INFO, "attention", {"jsd": None}, NO_WEIGHT)
            continue
        if probe.traits.sites[-1].gates:
            best, exact = gate_adversary.search_gates(probe, example), False
            heatmap = best.heatmap
        else:
            adversary = Adversary(probe, attended)
            best, exact = adversary.find()
            heatmap = best.heatmap
            if probe.traits.additive:
                heatmap = probe.contributions(example, adversary.edit_to(best.weights[None])).mean(0)
        if attended.units is not example.units and not probe.traits.additive:  # a step's weight goes to its cells
            heatmap = example.per_unit(np.append(heatmap, 0)[attended.unit_of])
        findings.measure(example, INFO, "attention", {"jsd": best.jsd, "tvd": best.tvd, "searched": not exact})
        findings.heatmap(example, "adversarial", heatmap)
        findings.curve(example, INFO, "attention", "prediction", [best.jsd], [best.output])


def _cost(traits: Traits, example: Example, methods: Sequence[Method]) -> float:
    site = traits.sites[-1]
    rows = 8 * gate_adversary.STEPS if site.gates else 40 if site.pooled else 4 * STEPS
    return example.length + rows * (1 if traits.resumes else example.length)


def _most_examples(traits: Traits) -> int | None:
    return DEAR_EXAMPLES if traits.layers or traits.samples or any(site.gates for site in traits.sites) else None


def _unmet(traits: Traits) -> Cause | None:
    return traits.no_editing or (no_layers(traits) if traits.is_cross else _TIED if traits.sites[-1].tied else None)


CHECK = Check(
    INFO,
    on_examples=_measure,
    cost=_cost,
    unmet=lambda audit, _: _unmet(audit.traits),
    most_examples=_most_examples,
    by_default=lambda audit: not audit.traits.is_cross,
)
