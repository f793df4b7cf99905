"""Measures a growing sample, judges it at each planned size, and stops when more could change nothing."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from auditor._core.audit import Audit
from auditor._core.example import Example
from auditor._core.meter import OutOfTime
from auditor._engine.costs import over_budget
from auditor._engine.doubts import doubts_from_losses, doubts_from_outputs
from auditor._engine.estimate import announce
from auditor._engine.hiding import doubts_of_hiding
from auditor._engine.plan import AUTO_ROUNDS, SIDE_SAMPLE, Plan
from auditor._engine.runner import Runner
from auditor._engine.seeking import Slices
from auditor._engine.supplied.logits import MAY_BE_LOGIT, OWN_CLASS_OPEN, doubts_of_logits
from auditor._engine.supplied.one_class import ONE_CLASS, doubts_of_one_class
from auditor._results.design import Design, Doubt
from auditor._results.judge import UNDER_FLOOR, WITHHELD_FAIL, Judge
from auditor._results.slices import STEPS, UNDER_BAR
from auditor._results.summary import Summary, verdict_of
from auditor._util.causes import Cause

_TOO_LATE = Cause("out-of-time", "the time limit came before the first {size} examples were done; raise it", "user")
_OF_EACH_ROUND = (ONE_CLASS.code, MAY_BE_LOGIT.code, OWN_CLASS_OPEN.code)


@dataclass(frozen=True)
class Round:
    """How things stand after one."""

    design: Design
    summary: Summary
    cut_short: bool = False  # by the time limit


def rounds(audit: Audit, plan: Plan, doubts: Sequence[Doubt], slices: Slices, suited: str | None) -> Iterator[Round]:
    """`suited` is the way of hiding that suits the model, if only one does."""
    judge = Judge(audit.definitions, audit.policy)

    def judged(doubts: Sequence[Doubt]) -> Round:
        sample, findings = audit.sample, audit.findings
        sizes = {min(size, len(sample.drawn)) for size in plan.rounds}
        weights = {size: sample.weights(sample.drawn[:size]) for size in sorted(sizes)}
        examples = list(chain(sample.drawn, *slices.examples.values()))
        measurements = [*findings.measurements, *slices.findings.measurements]
        standing = [doubt for doubt in doubts if doubt.cause.code not in _OF_EACH_ROUND]
        design = Design(
            methods=tuple(plan.methods),
            checks=tuple(plan.checks),
            rounds=tuple(plan.rounds),
            skipped={check: dict(causes) for check, causes in findings.skipped.items() if causes},
            score_output=audit.traits.task.is_score,
            doubts=(*standing, *doubts_of_one_class(audit.sources.heatmaps, examples, measurements)),
            estimates=tuple(findings.estimates),
            weights=weights if any(weights.values()) else {},
            slices=slices.described(),
            extra_rows=tuple(slices.findings.by_row),
            uncompared=tuple(findings.uncompared),
        )
        design = design.model_copy(update={"doubts": (*design.doubts, *doubts_of_logits(audit, design, examples))})
        return Round(design, judge.summarise(measurements, design))

    for done in _of_the_whole_data(audit, plan, doubts, judged):
        yield done
    if done.cut_short or done.design.standing_doubts(audit.policy):
        return
    try:
        for _ in range(STEPS):
            whole = verdict_of(each for each in done.summary.required if each.check != "slices")
            is_open = done.summary.verdict != "fail" and (whole == "pass" or plan.auto)
            if not is_open or not slices.fill(done.summary, plan.gating):
                break
            yield (done := judged(done.design.doubts))
        examples: dict[str | None, Sequence[Example]] = dict([(None, audit.sample.drawn), *slices.examples.items()])
        withheld = []
        for method in plan.gating.methods:
            with audit.meter.stage(method.name):
                own = {name: Runner(audit).as_explained(method, each) for name, each in examples.items()}
            withheld += doubts_of_hiding(audit, done.summary, [method], own, suited)
        if withheld:
            yield judged([*done.design.doubts, *withheld])
    except OutOfTime:
        yield replace(done, cut_short=True)


def _of_the_whole_data(
    audit: Audit, plan: Plan, doubts: Sequence[Doubt], judged: Callable[[Sequence[Doubt]], Round]
) -> Iterator[Round]:
    sample, findings, policy = audit.sample, audit.findings, audit.policy
    judge, runner = Judge(audit.definitions, policy), Runner(audit, billed=SIDE_SAMPLE)

    if (most := plan.rounds[-1]) < policy.min_examples:
        audit.meter.progress.say(
            f"This audit of {most:,} examples cannot pass: min_examples is {policy.min_examples:,}."
        )
    losses: list[Doubt] = []
    for size in plan.rounds:
        measured = len(sample.drawn)
        try:
            with findings.undone_on_error():
                _measure_up_to(size, audit, plan, runner)
        except OutOfTime:
            sample.put_back(measured)
            for check, methods in plan.everything.checks.items() if not measured else ():
                if check.on_examples:
                    findings.skipped[check.name] |= {method.name: _TOO_LATE.of(size=size) for method in methods}
            yield replace(judged([*doubts, *losses]), cut_short=True)
            return
        losses = doubts_from_losses(audit)
        yield (done := judged([*doubts, *losses, *doubts_from_outputs(audit)]))
        examples = len(sample.drawn)
        # A few failures among the first examples may be bad luck.
        may_stop = plan.auto and examples >= plan.fewest and not (losses and examples < SIDE_SAMPLE)
        too_dear = over_budget(audit, plan.everything.methods)
        if examples < size or (may_stop and is_settled(judge, done, examples, too_dear)):
            return


def is_settled(judge: Judge, done: Round, examples: int, too_dear: Sequence[str] = ()) -> bool:
    """Whether no further round could change what the user is told to do."""
    summary, policy, definitions = done.summary, judge.policy, judge.definitions
    growing = [result for result in summary.required if not definitions.check(result.check).whole_data]
    # A slice that only looks bad gets examples of its own, afterwards.
    growing += [
        each for each in summary.of("slices") if each.required and (each.verdict == "fail" or each.is_due_to(UNDER_BAR))
    ]
    verdict = verdict_of(growing)
    if verdict == "pass" or not growing or done.design.standing_doubts(policy):
        return True
    undecided = [each for each in growing if each.verdict == "inconclusive"]
    awaited = {doubt.method for doubt in done.design.doubts if doubt.cause.code == OWN_CLASS_OPEN.code}
    if verdict == "inconclusive" and any(
        each.method in awaited and each.is_due_to(WITHHELD_FAIL) for each in undecided
    ):
        return False
    undecided = [each for each in undecided if not (each.is_due_to(UNDER_FLOOR) or each.is_due_to(WITHHELD_FAIL))]
    if verdict == "inconclusive" and any(not done.design.standing_doubts(policy, each.method) for each in undecided):
        return False
    # What was required fails or cannot run, so the user needs to know what to use instead.
    others = summary.by_gain(without=[*definitions.controls, *policy.require, *too_dear])
    if examples >= SIDE_SAMPLE or not others:
        return True
    verdicts = [judge.verdict_if_required(summary, method) for method in others]
    return next((verdict == "pass" for verdict in verdicts if verdict != "fail"), True)


def _measure_up_to(size: int, audit: Audit, plan: Plan, runner: Runner) -> None:
    """An example on which the model fails gives its place to the next."""
    sample, probe = audit.sample, audit.probe
    work, first = plan.work_after(len(sample.drawn)), not sample.drawn
    while True:
        with audit.meter.stage("predict"):
            if not (examples := sample.draw_to(size, probe)):
                return
            if first:
                probe.set_score_spread(examples[: AUTO_ROUNDS[0]])
                announce(audit, examples, runner.cost(examples, plan.everything), plan.rounds[-1])
        first = False
        for example, failure in runner.measure(examples, work):
            sample.drop(example, failure)
