"""Do integrated gradients sum to the change in the target, as they do once the integral has converged?"""

from collections.abc import Sequence

from auditor._core.check import Check, Explained, Findings
from auditor._core.probe import Probe
from auditor._methods.integrated_gradients import TOLERANCE, integral


def _measure(probe: Probe, group: Sequence[Explained], methods: Sequence[str], findings: Findings) -> None:
    for item in group:
        result = integral(probe, item.example)
        values = {"error": result.error, "missed": not result.error <= TOLERANCE, "steps": result.steps}
        findings.measure(item.example, "completeness", methods[0], values)


CHECK = Check("completeness", _measure, cost=lambda *_: 0)
