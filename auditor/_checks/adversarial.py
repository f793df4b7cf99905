"""Can a very different attention give the same prediction? (Jain and Wallace 2019.)"""

from collections.abc import Sequence

from auditor._checks import gate_adversary
from auditor._checks.adversary import STEPS, Adversary
from auditor._core.check import Check, Explained, Findings
from auditor._core.model import Example, Traits
from auditor._core.probe import Probe

DEAR_EXAMPLES = 32


def _measure(probe: Probe, group: Sequence[Explained], methods: Sequence[str], findings: Findings) -> None:
    for item in group:
        example, attended = item.example, item.example.as_attended
        if not probe.attention(example)[-1].read[:, attended.content].sum() > 0:
            findings.measure(example, "adversarial", "attention", {"jsd": None}, "no attention is on a word")
            continue
        if probe.traits.sites[-1].gates:
            best, exact = gate_adversary.search_gates(probe, example), False
            heatmap = best.heatmap
        else:
            adversary = Adversary(probe, attended)
            best, exact = adversary.find()
            heatmap = best.heatmap
            if probe.traits.series:
                heatmap = probe.contributions(example, adversary.edit_to(best.weights[None])).mean(0)
        findings.measure(example, "adversarial", "attention", {"jsd": best.jsd, "tvd": best.tvd, "searched": not exact})
        findings.heatmap(example, "adversarial", heatmap)
        findings.curve(example, "adversarial", "attention", "prediction", [best.jsd], [best.output])


def _cost(traits: Traits, example: Example, methods: Sequence[str]) -> float:
    site = traits.sites[-1]
    rows = 8 * gate_adversary.STEPS if site.gates else 40 if site.pooled else 4 * STEPS
    return example.length + rows * (1 if traits.resumes else example.length)


def _most_examples(traits: Traits) -> int | None:
    return DEAR_EXAMPLES if traits.layers or traits.samples or any(site.gates for site in traits.sites) else None


CHECK = Check("adversarial", _measure, _cost, unmet=lambda traits: traits.no_editing, most_examples=_most_examples)
