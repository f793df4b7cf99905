"""Measurements and a policy in; results and a verdict out. No model is needed, and no check is known by name."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from auditor._config.definitions import MODEL, CheckInfo, Definitions, Measure
from auditor._config.policy import Policy
from auditor._results.design import Design, Estimate
from auditor._results.summary import Measurement, Result, Summary, Verdict, verdict_of
from auditor._stats import intervals
from auditor._util.causes import Cause

MIN_REACTING = 20
MIN_PAIRED = 128  # examples shared with the baseline; on fewer, even a large drop could go unproven

STRADDLES = Cause("straddles", "the interval includes the threshold")
TOO_FEW_EXAMPLES = Cause(
    "too-few-examples", "{examples:,} examples were measured, and the policy's min_examples is {fewest:,}", "user"
)
UNDER_FLOOR = Cause("under-floor", "{why}")
NO_BASELINE = Cause("no-baseline", "no --baseline was given", "user")
_UNMEASURED = Cause("unmeasured", "it was not measured", "user")
_TOO_FEW_SHARED = Cause(
    "too-few-shared", "{examples} examples are shared with the baseline; {needed} are needed", "user"
)
_TOO_FEW_REACT = Cause("too-few-react", "{n} of {examples} examples react to erasure{where}; {needed} are needed")
_NO_INTERVAL = Cause("no-interval", "too few distinct values for an interval")
_LOWER_BOUND = Cause("lower-bound", "a search gives only a lower bound, which cannot prove a pass", "auditor")
_PROVEN_BAD = Cause("proven-bad", "the whole interval is {side} the threshold")
_LEFT_OUT = Cause("left-out", "{counts}")
_NO_PROVEN_DROP = Cause("no-proven-drop", "{drop}{left_out}")

ByMeasure = Mapping[str, Sequence[Measurement]]


@dataclass(frozen=True)
class Judge:
    definitions: Definitions
    policy: Policy

    def summarise(self, measurements: Iterable[Measurement], design: Design) -> Summary:
        taken: dict[tuple[str, str], dict[str, list[Measurement]]] = defaultdict(lambda: defaultdict(list))
        for each in measurements:
            taken[each.check, each.method][each.measure].append(each)
        results = [
            result
            for check in self.definitions.checks
            for method in dict.fromkeys([*design.methods, *self.policy.require, MODEL])
            if self.definitions.concerns(check.name, method)
            for result in self._results(check, method, taken.get((check.name, method), {}), design)
        ]
        under_floor = [each for each in results if each.value is not None and each.value < _floor(each.definition)]
        return Summary(self._unless_withheld(result, under_floor, design) for result in results)

    def verdict_if_required(self, summary: Summary, method: str) -> Verdict:
        return verdict_of(self.results_if_required(summary, method))

    def results_if_required(self, summary: Summary, method: str) -> list[Result]:
        """Those that would gate. A measure that was not taken is among them, as skipped."""
        policy = self.policy
        checks = policy.checks if policy.gates_methods(self.definitions) else self.definitions.gating_checks()
        requiring = policy.model_copy(update={"require": (method,), "checks": checks})
        return [
            summary.get(measure.path, method) or Result(measure, method, None, False, "skipped", cause=_UNMEASURED)
            for measure in requiring.gating_measures(method, self.definitions)
        ]

    def _results(self, check: CheckInfo, method: str, by_measure: ByMeasure, design: Design) -> Iterator[Result]:
        whole = {each.measure: each for each in design.estimates if (each.check, each.method) == (check.name, method)}
        skip = design.skipped.get(check.name, {}).get(method)
        for measure in check.measures:
            blank = Result(measure, method, self.policy.threshold(measure), self.policy.gates(measure, method), "info")
            if measure.name in whole:
                # Some measures count only a part of the records that their check had.
                yield self._decided(_as_given(blank, whole[measure.name]), max(each.n for each in whole.values()), {})
            elif taken := by_measure.get(measure.name):
                yield self._decided(_averaged(blank, taken, design), len(taken), by_measure)
            elif skip or blank.required:
                absent = NO_BASELINE if check.needs_baseline and check.name not in design.checks else _UNMEASURED
                yield replace(blank, verdict="skipped", cause=skip or absent)

    def _decided(self, result: Result, examples: int, by_measure: ByMeasure) -> Result:
        measure, threshold = result.definition, result.threshold
        if threshold is None:
            return result
        if measure.paired and examples < MIN_PAIRED:
            return _undecided(result, _TOO_FEW_SHARED.of(examples=examples, needed=MIN_PAIRED))
        if measure.needs_reaction and result.n < MIN_REACTING:
            where = " in both releases" if measure.paired else ""
            return _undecided(
                result, _TOO_FEW_REACT.of(n=result.n, examples=examples, where=where, needed=MIN_REACTING)
            )
        if result.low is None or result.high is None:
            return _undecided(result, result.cause or _NO_INTERVAL)
        if measure.higher_is_better:
            good, bad = result.low >= threshold, result.high < threshold
        else:
            good, bad = result.high <= threshold, result.low > threshold
        if bad:
            side = "below" if measure.higher_is_better else "above"
            return replace(result, verdict="fail", cause=_PROVEN_BAD.of(side=side))
        if not good and not measure.paired:
            return _undecided(result, STRADDLES)
        if result.required and examples < self.policy.min_examples:
            return _undecided(result, TOO_FEW_EXAMPLES.of(examples=examples, fewest=self.policy.min_examples))
        if measure.paired:
            left_out = f"; {result.cause}" if result.cause else ""
            return replace(
                result, verdict="pass", cause=_NO_PROVEN_DROP.of(drop=possible_drop(result), left_out=left_out)
            )
        if any(marker.value for marker in by_measure.get(measure.lower_bound_if or "", ())):
            return _undecided(result, _LOWER_BOUND)
        return replace(result, verdict="pass")

    def _unless_withheld(self, result: Result, under_floor: Sequence[Result], design: Design) -> Result:
        causes = [doubt.cause for doubt in design.standing_doubts(self.policy, result.method)]
        causes += [
            UNDER_FLOOR.of(why=other.definition.under_floor)
            for other in under_floor
            if other.method == result.method and other.check != result.check
        ]
        return _undecided(result, causes[0]) if causes and result.verdict not in ("info", "skipped") else result


def possible_drop(result: Result) -> str:
    low = result.low or 0
    return f"a drop of up to {-low:.3f} cannot be ruled out" if low < 0 else "any drop is ruled out"


def examples_to_decide(result: Result, examples: int) -> int | None:
    """Roughly the sample that would decide an inconclusive result; None if no practical one would."""
    value, low, high, threshold = result.value, result.low, result.high, result.threshold
    if value is None or low is None or high is None or threshold is None or value == threshold:
        return None
    growth = ((value - (low if value > threshold else high)) / (value - threshold)) ** 2
    # Half as many again: a sample that only just suffices on average decides half the time.
    needed = 1.5 * examples * max(growth, MIN_REACTING / result.n, 1)
    step = 10 ** max(1, int(np.log10(needed)) - 1)
    return ceil(needed / step) * step if needed <= 100_000 else None


def _floor(measure: Measure) -> float:
    return -np.inf if measure.floor is None else measure.floor


def _as_given(blank: Result, given: Estimate) -> Result:
    cause = _LEFT_OUT.of(counts=given.reason) if given.reason else None
    return replace(blank, value=given.value, low=given.low, high=given.high, n=given.n, cause=cause)


def _averaged(blank: Result, taken: Sequence[Measurement], design: Design) -> Result:
    measure, values = blank.definition, np.array([each.value for each in taken if each.value is not None])
    missing = Counter(str(each.reason) for each in taken if each.value is None)
    counts = "; ".join(f"{count} left out: {why}" for why, count in sorted(missing.items()))
    result = replace(blank, cause=_LEFT_OUT.of(counts=counts) if counts else None)
    if not len(values):
        return result
    interval: intervals.Interval | None
    if measure.share:
        interval = intervals.share_interval(int(values.sum()), len(values), len(design.rounds))
    elif measure.bounds is None or (measure.in_output_units and design.score_output):
        interval = intervals.student_interval(values, len(design.rounds))
    else:
        interval = intervals.mean_interval(values, measure.bounds, design.rounds)
    low, high = interval or (None, None)
    return replace(result, value=float(values.mean()), low=low, high=high, n=len(values))


def _undecided(result: Result, cause: Cause) -> Result:
    return replace(result, verdict="inconclusive", cause=cause)
