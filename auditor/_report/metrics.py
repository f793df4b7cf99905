"""A report's figures as one flat mapping."""

import re

from auditor._results.methods import method_verdicts
from auditor._results.results import Results

_REFUSED_BY_TRACKERS = re.compile(r"[^\w.-]")


def flat_metrics(results: Results) -> dict[str, float]:
    """No key is the folder of another, since MLflow keeps each in a file."""
    info = results.info
    found: dict[str, float | None] = {
        "passed": results.verdict == "pass",
        "exit_code": results.exit_code,
        "examples": info.sample.audited,
        "accuracy": info.sample.accuracy,
    }
    for result in results.judged:
        key = f"{_safe(result.method)}/{_safe(result.path)}"
        if result.value is not None:
            found |= {key: result.value, f"{key}.low": result.low, f"{key}.high": result.high, f"{key}.n": result.n}
    for method, verdict in method_verdicts(results).items():
        if method in results.ranked_methods or method in info.policy.require:
            found[f"{_safe(method)}/passed"] = verdict == "pass"
    for method, cost in info.costs.methods.items() if info.costs else ():
        found[f"{_safe(method)}/cost"] = cost.passes
    return {key: float(value) for key, value in found.items() if value is not None}


def _safe(name: str) -> str:
    return _REFUSED_BY_TRACKERS.sub("_", name)
