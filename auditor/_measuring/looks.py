"""Measures a growing sample, and judges it at each planned size."""

from dataclasses import dataclass, field, replace

from auditor._catalog import REGRESSION
from auditor._judge import Design, Row, summarise
from auditor._measuring import scores
from auditor._measuring.estimate import announce
from auditor._measuring.plan import AUTO_LOOKS, Plan, is_settled
from auditor._measuring.runner import OutOfTime, Runner
from auditor._measuring.sample import Sample
from auditor._model import Example
from auditor._policy import Policy
from auditor._probe import Probe


@dataclass(frozen=True)
class Outcome:
    design: Design
    summary: list[Row]
    warnings: list[str] = field(default_factory=list)


def take_looks(plan: Plan, policy: Policy, sample: Sample, runner: Runner) -> Outcome:
    probe = runner.probe
    summary: list[Row] = []
    if (most := plan.design.looks[-1]) < policy.min_examples:
        runner.progress.say(f"This audit of {most:,} examples cannot pass: min_examples is {policy.min_examples:,}.")
    for size in plan.design.looks:
        measured = len(sample.drawn)
        with runner.stage("predict"):
            examples = sample.draw_to(size, probe)
            if not examples:
                break
            if not measured:
                if probe.traits.task == "score":
                    plan = _for_scores(plan, probe, examples[: AUTO_LOOKS[0]])
                announce(plan, examples, runner)
        measurements = runner.findings.measurements
        earlier = len(measurements)
        try:
            runner.measure(examples, plan.work_after(measured))
        except OutOfTime:
            sample.put_back(measured)
            return _cut_short(plan, policy, summary, measured)
        if plan.baseline:
            keys = {example.record.row: example.record.key for example in examples}
            measurements += plan.baseline.changes(measurements[earlier:], keys)
        summary = summarise(measurements, plan.design, policy)
        if plan.auto and len(sample.drawn) >= plan.fewest and is_settled(summary, policy, len(sample.drawn)):
            break
    return Outcome(plan.design, summary)


def _for_scores(plan: Plan, probe: Probe, examples: list[Example]) -> Plan:
    values = [float(probe.reference(example)) for example in examples]
    probe.score_spread = scores.spread(values)
    # Right and wrong are not on a score's scale, so a ranker's spread says nothing. Its MAP does.
    if not (plan.ranks_well or probe.traits.ranks) and scores.looks_untrained(
        values, [example.record.label for example in examples]
    ):
        return replace(plan, design=replace(plan.design, cannot_pass=scores.UNTRAINED))
    return plan


def _cut_short(plan: Plan, policy: Policy, summary: list[Row], measured: int) -> Outcome:
    warning = f"The time limit stopped the audit at {measured} examples, so another run may not repeat it."
    if measured:
        return Outcome(plan.design, summary, [warning])
    reason = f"the time limit came before the first {plan.design.looks[0]} examples were done; raise it"
    skipped = {
        check: dict.fromkeys(plan.everything.checks.get("erasure" if check == REGRESSION else check, ()), reason)
        | {**plan.design.skipped.get(check, {})}
        for check in plan.design.checks
    }
    design = replace(plan.design, skipped=skipped)
    return Outcome(design, summarise([], design, policy), [warning])
