"""Is the heatmap less faithful than in the last release, on the same examples?"""

from collections.abc import Sequence

from auditor._checks import erasure
from auditor._config.definitions import CheckInfo, Measure
from auditor._core.audit import Audit
from auditor._core.check import Check, Explained
from auditor._core.method import Method
from auditor._results.judge import NO_BASELINE
from auditor._util.causes import Cause
from auditor._util.errors import AuditError
from auditor._util.version import __version__

INFO = CheckInfo(
    "regression",
    "Is it worse than the baseline?",
    (
        Measure(
            "win_rate_change",
            "Change in win rate from the baseline",
            bounds=(-1, 1),
            threshold=-0.05,
            needs_reaction=True,
            paired=True,
        ),
    ),
    gates=True,
)
_COMPARED = next(measure for measure in erasure.INFO.measures if measure.name == "win_rate")
_NONE_THEN = Cause("none-in-baseline", "it has no win rate in the baseline")


def _unmet(audit: Audit, method: Method) -> Cause | None:
    if (baseline := audit.sources.baseline) is None:
        return NO_BASELINE
    cause = baseline.unmet(_COMPARED, method.info)
    if cause and method.name in audit.policy.require and INFO.name in audit.policy.checks:
        raise AuditError(
            f"{baseline.name} cannot serve as a baseline for {method.name}: {cause}. Audit the last release again, "
            f"with --require {method.name} --examples 512, or leave --baseline out."
        )
    return cause


def _measure(audit: Audit, group: Sequence[Explained], methods: Sequence[Method]) -> None:
    assert audit.sources.baseline is not None
    for method in methods:
        before = audit.sources.baseline.values(_COMPARED, method.name)
        for example in (item.example for item in group if item.example.record.key in before):
            then, now = before[example.record.key], audit.findings.found(example, _COMPARED, method.name)
            change = None if then is None or now.value is None else now.value - then
            audit.findings.measure(example, INFO, method.name, {"win_rate_change": change}, now.reason or _NONE_THEN)


def _note_differences(audit: Audit, methods: Sequence[Method]) -> None:
    baseline, notes = audit.sources.baseline, audit.findings.notes
    assert baseline is not None
    if missing := len(set(baseline.keys.values()) - {example.record.key for example in audit.sample.drawn}):
        notes.append(f"{missing:,} of the baseline's {len(baseline.keys):,} examples were not audited this time.")
    if (version := baseline.results.info.versions.get("auditor")) != __version__:
        notes.append(f"The baseline was measured by auditor {version}, so part of any change may be the auditor's.")


CHECK = Check(
    INFO,
    on_examples=_measure,
    after=_note_differences,
    unmet=_unmet,
    by_default=lambda audit: False,
    always=lambda audit: audit.sources.baseline is not None,
    needs=(erasure.INFO.name,),
)
