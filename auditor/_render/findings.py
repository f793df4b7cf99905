"""What a report says, in words. Every rendering shares these sentences."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from auditor._render.interim import MODEL
from auditor._config.policy import Policy
from auditor._config.settings import Settings, flag
from auditor._render.cautions import cautions
from auditor._render.reasons import answer, reason
from auditor._render.rows import listed as listed
from auditor._render.terms import in_terms_of
from auditor._report.report import Report
from auditor._render.interim import by_gain, verdict_of
from auditor._stats import intervals


@dataclass(frozen=True)
class Headline:
    verdict: str
    answer: str
    reasons: list[str]
    warnings: list[str]
    passed: str
    next_step: str | None
    command: list[str] | None  # quoted pieces, to be joined with spaces


def headline(report: Report) -> Headline:
    summary, required = report.summary.to_pylist(), report.run["policy"]["require"]
    verdicts = method_verdicts(report)
    judged = {row["method"] for row in summary if row["required"]}
    subjects = [name for name in (*required, MODEL) if name in judged]
    verdicts[MODEL] = verdict_of(row for row in summary if row["required"] and row["method"] == MODEL)
    blamed = [name for name in subjects if verdicts[name] == report.verdict]
    wanting = any(verdicts[name] != "pass" for name in subjects if name != MODEL)
    passing = [method for method in by_gain(summary) if verdicts[method] == "pass"]
    instead = next((method for method in passing if method not in required and wanting), None)
    return Headline(
        report.verdict,
        answer(report, blamed or subjects or required),
        [in_terms_of(report, reason(report, name, verdicts[name])) for name in subjects or required],
        cautions(report),
        _passed(report, passing),
        f"To ship {instead} instead, and gate on it:" if instead else None,
        _command(report, instead) if instead else None,
    )


def method_verdicts(report: Report) -> dict[str, str]:
    """For each method, the verdict that requiring it would give."""
    summary, policy = report.summary.to_pylist(), report.info.policy
    too_few = report.run["sample"]["audited"] < policy.min_examples
    methods = dict.fromkeys([*report.run["design"]["methods"], *policy.require])
    verdicts = {method: report.judge.verdict_if_required(report.judged, method) for method in methods}
    return {
        method: "inconclusive" if too_few and verdict == "pass" else verdict for method, verdict in verdicts.items()
    }


def tied_groups(report: Report, methods: Sequence[str]) -> list[list[str]]:
    """Methods in order, grouped where a paired test cannot tell one's gain from its group's best."""
    gains: dict[str, dict[int, float]] = defaultdict(dict)
    for row in report.measurements.filter(np.equal(report.measurements["measure"], "gain")).to_pylist():
        if row["value"] is not None:
            gains[row["method"]][row["row"]] = row["value"]
    groups: list[list[str]] = []
    for method in methods:
        if groups:
            best = gains[groups[-1][0]]
            leads = np.array([best[row] - gain for row, gain in gains[method].items() if row in best])
            interval = intervals.student_interval(leads)
            if interval is None or interval[0] <= 0:
                groups[-1].append(method)
                continue
        groups.append([method])
    return groups


def _passed(report: Report, passing: list[str]) -> str:
    if not passing:
        return "No explanation that was tested passed."
    groups = [listed(group) + (" (tied)" if len(group) > 1 else "") for group in tied_groups(report, passing)]
    return f"Passed{', best first' if len(passing) > 1 else ''}: {'; '.join(groups)}."


def _command(report: Report, method: str) -> list[str]:
    """The same audit with another method required."""
    run = report.run
    if not run["used"]["from_files"]:
        return [f'auditor.audit(..., require=["{method}"])']
    pieces = ["auditor check", shlex.quote(run["model"]["name"]), shlex.quote(run["data"]["name"])]
    settings = run["settings"] | {"policy": run["policy"]["file"], "require": None}
    for name, default in Settings().model_dump().items():
        value = settings.get(name, default)
        if value is True:
            pieces.append(flag(name))
        elif isinstance(value, list):
            # Names with commas in them can only have come from a file.
            pieces.append(shlex.join([flag(name), "FILE" if "," in "".join(value) else ",".join(value)]))
        elif value != default:
            pieces.append(shlex.join([flag(name), str(value)]))
    return [*pieces, f"--require {method}"]
