"""A saved report under other rules. Nothing is measured, and nothing saved is changed."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from auditor._config.policy import Policy
from auditor._config.policy_file import PolicyFile, with_saved_words
from auditor._report.report import Report
from auditor._results.design import Design
from auditor._results.results import slices_table, summary_table
from auditor._util.errors import AuditError
from auditor._util.version import __version__


def rejudged(report: Report, file: str | None, require: Sequence[str] | None) -> Report:
    """By the saved policy, or by the one in `file`, with `require` over it."""
    saved, definitions = report.info.policy, report.definitions
    # A policy that names no method is about the one that was audited.
    defaults = Policy.default(definitions, saved.require, has_baseline=report.info.baseline is not None)
    policy = PolicyFile.read(file).over(defaults, definitions) if file else saved
    policy = with_saved_words(policy, saved, bool(report.info.settings.irrelevant)).requiring(require, definitions)
    if policy.model_copy(update={"file": saved.file, "sha256": saved.sha256}).model_dump() == saved.model_dump():
        return report
    if policy.cutoff not in (None, saved.cutoff, measured := report.info.settings.cutoff):
        raise AuditError(
            f"The policy {file} has another cutoff than the report was measured with "
            f"({', '.join(measured or ['none'])}). Run `auditor check` again with that policy."
        )
    if unsliced := set(policy.slice_by or ()) - {*(saved.slice_by or ()), *(report.info.settings.slice_by or ())}:
        raise AuditError(
            f"The policy {file} slices by '{min(unsliced)}', and the report was measured without that. "
            "Run `auditor check` again with that policy."
        )
    again = {"time": datetime.now(UTC).isoformat(timespec="seconds"), "auditor": __version__}
    again |= {"saved_verdict": report.verdict, "saved_require": ", ".join(saved.require)}
    judged = summarised(report, policy, report.info.design)
    return replace(judged, run=judged.run | {"judged_again": again, "policy": policy.model_dump(mode="json")})


def with_budget(report: Report, budget: float | None) -> Report:
    """In the place of the saved one. It changes what is recommended, and no verdict."""
    if budget is None:
        return report
    if report.info.costs is None:
        raise AuditError(
            "The report is from an auditor that measured no costs. Run `auditor check` again, or leave out --budget."
        )
    return replace(report, run=report.run | {"settings": report.run["settings"] | {"budget": budget}})


def summarised(report: Report, policy: Policy, design: Design) -> Report:
    summary = replace(report.judge, policy=policy).summarise(report.measured(with_extras=True), design)
    slices = {} if report.slices is None else {"slices": slices_table(summary)}
    run = report.run | {"verdict": summary.verdict, "causes": summary.cause_codes()}
    return replace(report, summary=summary_table(summary), run=run, further_tables={**report.further_tables, **slices})
