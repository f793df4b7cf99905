"""A saved report under other rules. Nothing is measured, and nothing saved is changed."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from auditor._config.policy import Policy, default_policy, read_policy, requiring
from auditor._report.report import Report, table
from auditor._results.judge import Design, overall_verdict, summarise
from auditor._util.version import __version__


def policy_for(report: Report, file: str | None, require: Sequence[str] | None) -> Policy:
    """The saved policy, or the one in `file`, with `require` over it."""
    saved = Policy.from_json(report.run["policy"])
    # A policy that names no method is about the one that was audited.
    defaults = replace(default_policy(has_baseline=report.run["baseline"] is not None), require=saved.require)
    return requiring(read_policy(file, defaults) if file else saved, require)


def rejudged(report: Report, policy: Policy) -> Report:
    saved = Policy.from_json(report.run["policy"])
    if replace(policy, file=saved.file, sha256=saved.sha256) == saved:
        return report
    summary = summarise(report.measurements.to_pylist(), Design.from_json(report.run["design"]), policy)
    again = {"time": datetime.now(UTC).isoformat(timespec="seconds"), "auditor": __version__}
    again |= {"saved_verdict": report.verdict, "saved_require": ", ".join(saved.require)}
    run = report.run | {"verdict": overall_verdict(summary), "policy": policy.as_json(), "judged_again": again}
    return replace(report, summary=table("summary", summary), run=run)
