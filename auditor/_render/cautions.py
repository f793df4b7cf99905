"""The warnings in a report's headline: whatever makes its verdict mean less than it seems to."""

from collections.abc import Iterator

from auditor._render.interim import CONTROL, MODEL, concerns, measure_at
from auditor._config.policy import Policy
from auditor._render.rows import listed
from auditor._report.report import Report


def cautions(report: Report) -> list[str]:
    policy = report.info.policy
    return [*report.run["warnings"], *_thresholds(policy), *_leniency(report, policy), *_control(report)]


def _thresholds(policy: Policy) -> Iterator[str]:
    for path, given in policy.thresholds.items():
        measure = measure_at(path)
        if not _applies(measure.check, policy):
            yield f"The threshold of {path} gates nothing: {measure.check} does not apply to {listed(policy.require)}."
        elif measure.check not in policy.checks:
            yield f"The threshold of {path} gates nothing: {measure.check} is not among the policy's checks."
        default = measure.threshold
        if default is not None and (given < default if measure.higher_is_better else given > default):
            yield f"The threshold of {path} is {given:g}, looser than the default {default:.3g}."


def _leniency(report: Report, policy: Policy) -> Iterator[str]:
    usual = report.definitions.gating_checks(has_baseline=report.run["baseline"] is not None)
    if dropped := [check for check in usual if check not in policy.checks and _applies(check, policy)]:
        yield f"The policy is looser than the default: it does not gate on {listed(dropped)}."
    design = report.info.design
    if design.standing_doubts(policy) != [d for d in design.doubts if d.method is None]:
        yield "The policy accepts a weak model, so the doubt about this one does not withhold the verdict."
    if report.verdict == "inconclusive" and policy.inconclusive == "warn":
        yield 'This is not a pass. The exit code is 0 only because the policy says inconclusive = "warn".'
    if (again := report.run.get("judged_again")) and again["saved_verdict"] != report.verdict:
        yield "Judged under other rules. The saved verdict, for {saved_require}, stays {saved_verdict}.".format(**again)


def _applies(check: str, policy: Policy) -> bool:
    return any(concerns(check, method) for method in (*policy.require, MODEL))


def _control(report: Report) -> Iterator[str]:
    for row in report.summary.to_pylist():
        if (row["method"], row["measure"]) == (CONTROL, "win_rate") and row["n"] and row["low"] > 0.5:
            yield (
                f"Random scores beat chance (win rate {row['value']:.2f}), which should be rare. "
                "Confirm with another --seed."
            )
