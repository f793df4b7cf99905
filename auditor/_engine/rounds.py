"""Decides the verdict: measures what gates on a growing sample, and stops when more could change nothing."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from auditor._core.audit import Audit
from auditor._core.example import Example
from auditor._core.meter import OutOfTime
from auditor._engine.doubts import doubts_from_losses, doubts_from_outputs
from auditor._engine.estimate import announce
from auditor._engine.hiding import doubts_of_hiding
from auditor._engine.plan import AUTO_ROUNDS, SIDE_SAMPLE
from auditor._engine.runner import Runner
from auditor._engine.standing import Round, Standing
from auditor._engine.supplied.logits import OWN_CLASS_OPEN
from auditor._results.design import Doubt
from auditor._results.judge import UNDER_FLOOR, WITHHELD_FAIL, Judge
from auditor._results.slices import STEPS, UNDER_BAR
from auditor._results.summary import verdict_of
from auditor._util.causes import Cause

_TOO_LATE = Cause("out-of-time", "the time limit came before the first {size} examples were done; raise it", "user")


def decide(standing: Standing, runner: Runner, doubts: Sequence[Doubt], suited: str | None) -> Round:
    """`suited` is the way of hiding that suits the model, if only one does."""
    audit, plan, slices = standing.audit, standing.plan, standing.slices
    done = _of_the_whole_data(standing, runner, doubts)
    if done.cut_short or done.design.standing_doubts(audit.policy):
        return done
    try:
        for _ in range(STEPS):
            whole = verdict_of(each for each in done.summary.required if each.check != "slices")
            is_open = done.summary.verdict != "fail" and (whole == "pass" or plan.auto)
            if not is_open or not slices.fill(done.summary, plan.gating):
                break
            done = standing.judged(done.design.doubts)
        examples: dict[str | None, Sequence[Example]] = dict([(None, audit.sample.drawn), *slices.examples.items()])
        withheld = []
        for method in plan.gating.methods:
            with audit.meter.stage(method.name):
                own = {name: runner.as_explained(method, each) for name, each in examples.items()}
            withheld += doubts_of_hiding(audit, done.summary, [method], own, suited)
        return standing.judged([*done.design.doubts, *withheld]) if withheld else done
    except OutOfTime:
        return replace(done, cut_short=True)


def _of_the_whole_data(standing: Standing, runner: Runner, doubts: Sequence[Doubt]) -> Round:
    audit, plan = standing.audit, standing.plan
    sample, findings, policy = audit.sample, audit.findings, audit.policy
    if (most := plan.rounds[-1]) < policy.min_examples:
        audit.meter.progress.say(
            f"This audit of {most:,} examples cannot pass: min_examples is {policy.min_examples:,}."
        )
    losses: list[Doubt] = []
    for size in plan.rounds:
        measured = len(sample.drawn)
        try:
            with findings.undone_on_error():
                _measure_up_to(size, standing, runner)
        except OutOfTime:
            sample.put_back(measured)
            done = replace(standing.judged([*doubts, *losses]), cut_short=True)
            return done if measured else standing.with_the_rest_skipped(done, _TOO_LATE.of(size=size))
        losses = doubts_from_losses(audit)
        done = standing.judged([*doubts, *losses, *doubts_from_outputs(audit)])
        examples = len(sample.drawn)
        # A few failures among the first examples may be bad luck.
        may_stop = plan.auto and examples >= plan.fewest and not (losses and examples < SIDE_SAMPLE)
        if examples < size or (may_stop and is_settled(standing.judge, done)):
            break
    return done


def is_settled(judge: Judge, done: Round) -> bool:
    """Whether no further round could change the verdict."""
    summary, policy, definitions = done.summary, judge.policy, judge.definitions
    growing = [result for result in summary.required if not definitions.check(result.check).whole_data]
    # A slice that only looks bad gets examples of its own, afterwards.
    growing += [
        each for each in summary.of("slices") if each.required and (each.verdict == "fail" or each.is_due_to(UNDER_BAR))
    ]
    if verdict_of(growing) != "inconclusive" or done.design.standing_doubts(policy):
        return True
    undecided = [each for each in growing if each.verdict == "inconclusive"]
    awaited = {doubt.method for doubt in done.design.doubts if doubt.cause.code == OWN_CLASS_OPEN.code}
    if any(each.method in awaited and each.is_due_to(WITHHELD_FAIL) for each in undecided):
        return False
    undecided = [each for each in undecided if not (each.is_due_to(UNDER_FLOOR) or each.is_due_to(WITHHELD_FAIL))]
    return all(done.design.standing_doubts(policy, each.method) for each in undecided)


def _measure_up_to(size: int, standing: Standing, runner: Runner) -> None:
    """An example on which the model fails gives its place to the next."""
    audit, plan, sample = standing.audit, standing.plan, standing.audit.sample
    work, is_first = plan.gating_after(len(sample.drawn)), not sample.drawn
    while True:
        before = len(sample.drawn)
        with audit.meter.stage("predict", _begin_answers(audit, size - before)):
            if not (examples := sample.draw_to(size, audit.probe)):
                return
            if is_first:
                audit.probe.set_score_spread(examples[: AUTO_ROUNDS[0]])
                costs = runner.cost(examples, work), runner.cost(examples, plan.everything)
                announce(audit, examples, *costs, plan.rounds[-1])
        is_first, title = False, f"Auditing examples {before + 1} to {len(sample.drawn)}"
        for example, failure in runner.measure(examples, work, title, before):
            sample.drop(example, failure)


def _begin_answers(audit: Audit, count: int) -> int:
    """Returns their tokens. Other predictions are too quick to need a bar."""
    tokens = sum(each.length for each in islice(audit.sample.waiting, max(0, count))) * audit.traits.task.generates
    if tokens:
        audit.meter.progress.begin("Scoring the answers" if audit.settings.answer_field else "Writing answers", tokens)
    return tokens
