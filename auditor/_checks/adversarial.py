"""Can a very different attention give the same prediction? (Jain and Wallace 2019.)"""

from collections.abc import Sequence

from auditor._checks.adversary import STEPS, Adversary
from auditor._checks.check import Check, Explained, Findings
from auditor._model import Example, Traits
from auditor._probe import Probe

TRANSFORMER_EXAMPLES = 32


def _measure(probe: Probe, group: Sequence[Explained], methods: Sequence[str], findings: Findings) -> None:
    for item in group:
        if not item.scores["attention"].sum() > 0:
            findings.measure(item.example, "adversarial", "attention", {"jsd": None}, "no attention is on a word")
            continue
        best, exact = Adversary(probe, item.example).find()
        values = {"jsd": best.jsd, "tvd": best.tvd, "searched": not exact}
        findings.measure(item.example, "adversarial", "attention", values)
        findings.heatmap(item.example, "adversarial", best.heatmap)
        findings.curve(item.example, "adversarial", "attention", "prediction", [best.jsd], [best.output])


def _cost(traits: Traits, example: Example, methods: Sequence[str]) -> float:
    rows = 40 if traits.sites[-1].pooled else 4 * STEPS
    return example.length + rows * (1 if traits.resumes else example.length)


CHECK = Check(
    "adversarial",
    _measure,
    _cost,
    unmet=lambda traits: traits.no_editing,
    most_examples=lambda traits: TRANSFORMER_EXAMPLES if traits.layers else None,
)
