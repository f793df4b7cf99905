"""How an audit stands: all that has been measured so far, judged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

from auditor._core.audit import Audit
from auditor._engine.plan import Plan
from auditor._engine.seeking import Slices
from auditor._engine.supplied.logits import MAY_BE_LOGIT, OWN_CLASS_OPEN, doubts_of_logits
from auditor._engine.supplied.one_class import ONE_CLASS, doubts_of_one_class
from auditor._results.design import Design, Doubt, Slice
from auditor._results.judge import Judge
from auditor._results.summary import Summary
from auditor._util.causes import Cause

_OF_EACH_ROUND = (ONE_CLASS.code, MAY_BE_LOGIT.code, OWN_CLASS_OPEN.code)


@dataclass(frozen=True)
class Round:
    """How things stand after one."""

    design: Design
    summary: Summary
    cut_short: bool = False  # by the time limit


@dataclass(frozen=True)
class Standing:
    audit: Audit
    plan: Plan
    slices: Slices

    @property
    def judge(self) -> Judge:
        return Judge(self.audit.definitions, self.audit.policy)

    def judged(self, doubts: Sequence[Doubt], decided: Design | None = None) -> Round:
        """Once the verdict is `decided`, nothing that it rests on changes."""
        audit, slices, sample, findings = self.audit, self.slices, self.audit.sample, self.audit.findings
        sizes = {min(size, len(sample.drawn)) for size in self.plan.rounds}
        weights = {size: sample.weights(sample.drawn[:size]) for size in sorted(sizes)}
        examples = list(chain(sample.drawn, *slices.examples.values()))
        measurements = [*findings.measurements, *slices.findings.measurements]
        standing = [doubt for doubt in doubts if doubt.cause.code not in _OF_EACH_ROUND]
        design = Design(
            methods=tuple(self.plan.methods),
            checks=tuple(self.plan.checks),
            rounds=tuple(self.plan.rounds),
            skipped={check: dict(causes) for check, causes in findings.skipped.items() if causes},
            score_output=audit.traits.task.is_score,
            doubts=(*standing, *doubts_of_one_class(audit.sources.heatmaps, examples, measurements)),
            estimates=tuple(findings.estimates),
            weights=weights if any(weights.values()) else {},
            slices=slices.described() if decided is None else _grown(decided.slices, slices.described()),
            extra_rows=tuple(slices.findings.by_row),
            uncompared=tuple(findings.uncompared),
        )
        all_doubts = [*design.doubts, *doubts_of_logits(audit, design, examples)]
        if decided:
            gating = (None, *audit.policy.require)
            all_doubts = [
                *(doubt for doubt in decided.doubts if doubt.method in gating),
                *(doubt for doubt in all_doubts if doubt.method not in gating),
            ]
        design = design.model_copy(update={"doubts": tuple(all_doubts)})
        return Round(design, self.judge.summarise(measurements, design))

    def with_the_rest_skipped(self, done: Round, cause: Cause) -> Round:
        """Gives a cause for all that was planned and has no result."""
        skipped = {check: dict(causes) for check, causes in done.design.skipped.items()}
        measured = {(each.check, each.method) for each in done.summary if each.verdict != "skipped"}
        for check, method in self.plan.results - measured:
            skipped.setdefault(check, {}).setdefault(method, cause)
        if skipped == done.design.skipped:
            return done
        design = done.design.model_copy(
            update={"skipped": {c: dict(sorted(skipped[c].items())) for c in sorted(skipped)}}
        )
        measurements = [*self.audit.findings.measurements, *self.slices.findings.measurements]
        return replace(done, design=design, summary=self.judge.summarise(measurements, design))


def _grown(earlier: Sequence[Slice], now: Sequence[Slice]) -> tuple[Slice, ...]:
    """The same slices, since they share an error rate, with any further examples."""
    by_name = {each.name: each for each in now}
    return tuple(
        replace(each, rows=grown.rows, weights=grown.weights | each.weights)
        for each in earlier
        for grown in [by_name.get(each.name, each)]
    )
