"""The warnings in a report's headline: whatever makes its verdict mean less than it seems to."""

from collections.abc import Iterator

from auditor._config.definitions import MODEL
from auditor._render.sections.phrases import CHANCE, SHOWN, is_proven_above, mean
from auditor._render.sections.titles import title_of
from auditor._results.results import Results
from auditor._results.run import Run
from auditor._results.win_rates import WIN_RATE
from auditor._util.wording import listed


def cautions(results: Results) -> list[str]:
    info = results.info
    return [*info.warnings, *_thresholds(results), *_leniency(info), *_controls(results)]


def _thresholds(results: Results) -> Iterator[str]:
    info, policy = results.info, results.info.policy
    for path, given in policy.thresholds.items():
        measure = info.definitions.measure(path)
        name = f'"{title_of(results, measure)}" ({path})' if measure.title else path
        if not _applies(measure.check, info):
            yield f"The threshold of {name} gates nothing: {measure.check} does not apply to {listed(policy.require)}."
        elif measure.check not in policy.checks:
            yield f"The threshold of {name} gates nothing: {measure.check} is not among the policy's checks."
        default = measure.threshold
        if default is not None and (given < default if measure.higher_is_better else given > default):
            yield f"The threshold of {name} is {given:g}, looser than the default {default:.3g}."


def _leniency(info: Run) -> Iterator[str]:
    policy, again = info.policy, info.judged_again
    usual = info.definitions.gating_checks(has_baseline=info.baseline is not None)
    if dropped := [check for check in usual if check not in policy.checks and _applies(check, info)]:
        yield f"The policy is looser than the default: it does not gate on {listed(dropped)}."
    if policy.accept_weak_model and any(doubt.of_weakness for doubt in info.design.doubts):
        yield "The policy accepts a weak model, so the doubt about this one does not withhold the verdict."
    if info.verdict == "inconclusive" and policy.inconclusive == "warn":
        yield 'This is not a pass. The exit code is 0 only because the policy says inconclusive = "warn".'
    if again and SHOWN not in info.definitions.measures:
        yield "This report was measured before missed causes and slices gated. Audit the model again to test those."
    if again and again.saved_verdict != info.verdict:
        yield f"Judged under other rules. The saved verdict, for {again.saved_require}, stays {again.saved_verdict}."


def _applies(check: str, info: Run) -> bool:
    return any(info.definitions.concerns(check, method) for method in (*info.policy.require, MODEL))


def _controls(results: Results) -> Iterator[str]:
    for control in results.definitions.controls:
        if results.definitions.method(control).informed:
            if results.verdict == "pass" and results.judge.verdict_if_required(results.judged, control) == "pass":
                yield f"{control.capitalize()}, which never looks at the model, passes too, so a pass says less here."
        elif is_proven_above(rate := results.judged.get(WIN_RATE, control), CHANCE):
            yield (
                f"{control.capitalize()} scores beat chance ({mean(rate)} against {CHANCE:.2f}), which should be rare. "
                "Confirm with another --seed."
            )
