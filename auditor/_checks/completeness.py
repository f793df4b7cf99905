"""Do integrated gradients sum to the change in the target, as they do once the integral has converged?"""

from collections.abc import Sequence

from auditor._config.definitions import CheckInfo, Measure
from auditor._core.audit import Audit
from auditor._core.check import Check, Explained
from auditor._core.method import Method
from auditor._methods.integrated_gradients import TOLERANCE, integrals

INFO = CheckInfo(
    "completeness",
    "Do the scores of integrated gradients add up?",
    (
        Measure("error", "Relative error of the sum", bounds=None, higher_is_better=False),
        Measure("missed", "The sum is off by over 5%", share=True, higher_is_better=False),
        Measure("steps", "Integration steps", bounds=None, higher_is_better=False),
    ),
    only=("integrated-gradients",),
)


def _measure(audit: Audit, group: Sequence[Explained], methods: Sequence[Method]) -> None:
    probe, findings = audit.probe, audit.findings
    for item, result in zip(group, integrals(probe, [item.example for item in group]), strict=True):
        values = {"error": result.error, "missed": not result.error <= TOLERANCE, "steps": result.steps}
        findings.measure(item.example, INFO, methods[0].name, values)


# It costs nothing, and says whether to trust the scores that the other checks used.
CHECK = Check(INFO, on_examples=_measure, always=lambda audit: True)
