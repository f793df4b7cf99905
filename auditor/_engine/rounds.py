"""Measures a growing sample, and judges it at each planned size."""

from dataclasses import dataclass, field, replace

from auditor._config.definitions import REGRESSION
from auditor._config.policy import Policy
from auditor._core.sample import Sample
from auditor._engine import scores
from auditor._engine.estimate import announce
from auditor._engine.plan import AUTO_ROUNDS, SIDE_SAMPLE, Plan, is_settled
from auditor._engine.runner import OutOfTime, Runner
from auditor._results.judge import MOST_LOST, Design, Doubt, Row, summarise


@dataclass(frozen=True)
class Outcome:
    design: Design
    summary: list[Row]
    warnings: list[str] = field(default_factory=list)


def take_looks(plan: Plan, policy: Policy, sample: Sample, runner: Runner) -> Outcome:
    design = plan.design
    summary: list[Row] = []
    if (most := plan.design.looks[-1]) < policy.min_examples:
        runner.progress.say(f"This audit of {most:,} examples cannot pass: min_examples is {policy.min_examples:,}.")
    for size in plan.design.looks:
        measured, measurements = len(sample.drawn), runner.findings.measurements
        earlier = len(measurements)
        try:
            with runner.undone_on_error():
                _measure_up_to(size, plan, sample, runner)
        except OutOfTime:
            sample.put_back(measured)
            return _cut_short(plan, design, policy, summary, measured)
        if plan.baseline:
            keys = {example.record.row: example.record.key for example in sample.drawn[measured:]}
            measurements += plan.baseline.changes(measurements[earlier:], keys)
        design = replace(plan.design, doubts=[*plan.design.doubts, *_too_many_failures(sample)])
        summary = summarise(measurements, design, policy)
        # A few failures among the first examples may be bad luck.
        unlucky = design.doubts != plan.design.doubts and len(sample.drawn) < SIDE_SAMPLE
        enough = plan.auto and len(sample.drawn) >= plan.fewest and not unlucky
        settled = design.standing_doubts(policy) or is_settled(summary, policy, len(sample.drawn))
        if len(sample.drawn) < size or (enough and settled):
            break
    return Outcome(design, summary)


def _measure_up_to(size: int, plan: Plan, sample: Sample, runner: Runner) -> None:
    """An example on which the model fails gives its place to the next."""
    probe, work, first = runner.probe, plan.work_after(len(sample.drawn)), not sample.drawn
    while True:
        with runner.stage("predict"):
            if not (examples := sample.draw_to(size, probe)):
                return
            if first:
                if probe.traits.task == "score":
                    values = [float(probe.reference(example)) for example in examples[: AUTO_ROUNDS[0]]]
                    probe.score_spread = scores.spread(values)
                announce(plan, examples, runner)
        first = False
        for example, failure in runner.measure(examples, work):
            sample.drop(example, failure)


def _too_many_failures(sample: Sample) -> list[Doubt]:
    if sample.failed_share <= MOST_LOST:
        return []
    text = f"the model fails on {sample.failed_share:.0%} of the records, so the rest cannot speak for the data"
    return [Doubt("failures", f"{text}. Mend the model, or take those records out", of_weakness=False)]


def _cut_short(plan: Plan, design: Design, policy: Policy, summary: list[Row], measured: int) -> Outcome:
    warning = f"The time limit stopped the audit at {measured} examples, so another run may not repeat it."
    if measured:
        return Outcome(design, summary, [warning])
    reason = f"the time limit came before the first {plan.design.looks[0]} examples were done; raise it"
    skipped = {
        check: dict.fromkeys(plan.everything.checks.get("erasure" if check == REGRESSION else check, ()), reason)
        | {**plan.design.skipped.get(check, {})}
        for check in plan.design.checks
    }
    design = replace(plan.design, skipped=skipped)
    return Outcome(design, summarise([], design, policy), [warning])
