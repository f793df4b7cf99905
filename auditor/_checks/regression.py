"""Is the heatmap less faithful than in the last release, on the same examples?"""

from collections.abc import Sequence

from auditor._checks import erasure
from auditor._config.definitions import CITATIONS, CheckInfo, Measure
from auditor._core.audit import Audit
from auditor._core.check import Check, Explained
from auditor._core.method import Method
from auditor._results.baseline import COMPARED
from auditor._results.judge import NO_BASELINE
from auditor._util.causes import Cause
from auditor._util.errors import AuditError
from auditor._util.version import __version__
from auditor._util.wording import listed

INFO = CheckInfo(
    "regression",
    "Is it worse than the baseline?",
    (
        Measure(
            "win_rate_change",
            "Change since the baseline in how often it beats random {units}",
            bounds=(-1, 1),
            threshold=-0.05,
            needs_reaction=True,
            paired=True,
        ),
        # Win rates saturate, and leave out what no longer reacts. These are shares of the baseline's own figure.
        Measure(
            "gain_change",
            "Relative change since the baseline in its lead over random {units}",
            bounds=None,
            threshold=-1 / 3,
            paired=True,
        ),
        Measure(
            "reacts_change",
            "Relative change since the baseline in how many examples react",
            bounds=None,
            threshold=-0.25,
            paired=True,
        ),
    ),
    not_for=(CITATIONS,),
    gates=True,
)
_COMPARED = {f"{name}_change": next(each for each in erasure.INFO.measures if each.name == name) for name in COMPARED}
_LEAST_GAIN = 0.05  # a share of less would be mostly noise
_NONE_THEN = Cause("none-in-baseline", "it has no value in the baseline")


def unmet_by_baseline(audit: Audit, method: Method, check: CheckInfo, compared: Sequence[Measure]) -> Cause | None:
    if (baseline := audit.sources.baseline) is None:
        return NO_BASELINE
    cause = baseline.unmet(compared, method.info)
    if cause and method.name in audit.policy.require and check.name in audit.policy.checks:
        raise AuditError(
            f"{baseline.name} cannot serve as a baseline for {method.name}: {cause}. Audit the last release again, "
            f"with --require {method.name} --examples 512, or leave --baseline out."
        )
    return cause


def measure_change(
    audit: Audit, group: Sequence[Explained], check: CheckInfo, measure: Measure, method: str, unit: float = 1
) -> None:
    """Gives each example that the baseline also has its `<measure>_change`, in that unit."""
    assert audit.sources.baseline is not None
    before = audit.sources.baseline.values(measure, method)
    for example in (item.example for item in group if item.example.record.key in before):
        then, now = before[example.record.key], audit.findings.found(example, measure, method)
        change = None if then is None or now.value is None else (now.value - then) / unit
        audit.findings.measure(example, check, method, {f"{measure.name}_change": change}, now.reason or _NONE_THEN)


def _find_uncompared(audit: Audit, _: Sequence[Method]) -> None:
    if (baseline := audit.sources.baseline) is None:
        return
    others = [name for name, measure in _COMPARED.items() if not baseline.has(measure)]
    audit.findings.uncompared += [f"{INFO.name}.{name}" for name in others]
    if others:
        audit.findings.warnings.append(
            f"The baseline has another version of the measures behind {listed(others)}, so they are not compared. "
            "Audit the last release again to compare them."
        )


def _measure(audit: Audit, group: Sequence[Explained], methods: Sequence[Method]) -> None:
    baseline = audit.sources.baseline
    assert baseline is not None
    for method in methods:
        for measure in filter(baseline.has, _COMPARED.values()):
            mean = baseline.mean(measure.path, method.name) or 0
            unit = {"gain": max(mean, _LEAST_GAIN), "reacts": mean}.get(measure.name) or 1
            measure_change(audit, group, INFO, measure, method.name, unit)


def _note_differences(audit: Audit, methods: Sequence[Method]) -> None:
    baseline, notes = audit.sources.baseline, audit.findings.notes
    assert baseline is not None
    notes += [baseline.data_change] if baseline.data_change else []
    if missing := len(set(baseline.keys.values()) - {example.record.key for example in audit.sample.drawn}):
        notes.append(f"{missing:,} of the baseline's {len(baseline.keys):,} examples were not audited this time.")
    if (version := baseline.results.info.versions.get("auditor")) != __version__:
        notes.append(f"The baseline was measured by auditor {version}, so part of any change may be the auditor's.")


CHECK = Check(
    INFO,
    before=_find_uncompared,
    on_examples=_measure,
    after=_note_differences,
    unmet=lambda audit, method: unmet_by_baseline(audit, method, INFO, list(_COMPARED.values())),
    by_default=lambda audit: False,
    always=lambda audit: audit.sources.baseline is not None,
    needs=(erasure.INFO.name,),
)
