"""Measurements and a policy in; results and a verdict out. No model is needed, and no check is known by name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from auditor._config.definitions import HIGHEST, LOWEST, MODEL, CheckInfo, Definitions, Measure
from auditor._config.policy import Policy
from auditor._results.design import Design, Estimate
from auditor._results.means import LEFT_OUT, averaged
from auditor._results.slices import TOO_FEW, Taken, judge_bars, judge_slices, worst_of
from auditor._results.summary import Measurement, OfSlice, Result, Summary, Verdict, verdict_of
from auditor._util.causes import Cause

MIN_REACTING = 20
MIN_BASELINE = 128  # examples; on fewer, even a large drop could go unproven
MIN_PAIRED = 100  # of them, which must still be in the data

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
LIKELY_DROP = Cause("likely-drop", "the estimate is past the threshold, though the interval includes it")
_OTHER_VERSION = Cause("baseline-version", "the baseline has another version of this measure", "user")
WITHHELD_FAIL = Cause("withheld-fail", "{why}")
_NO_PROVEN_DROP = Cause("no-proven-drop", "{drop}{left_out}")

ByMeasure = Mapping[str, Sequence[Measurement]]


@dataclass(frozen=True)
class Judge:
    definitions: Definitions
    policy: Policy

    def summarise(self, measurements: Iterable[Measurement], design: Design) -> Summary:
        """`measurements` include those that were taken to fill slices."""
        taken: dict[tuple[str, str], dict[str, list[Measurement]]] = defaultdict(lambda: defaultdict(list))
        by_method: dict[str, dict[str, list[Measurement]]] = defaultdict(lambda: defaultdict(list))
        extra = set(design.extra_rows)
        for each in measurements:
            by_method[each.method][f"{each.check}.{each.measure}"].append(each)
            if each.row not in extra:
                taken[each.check, each.method][each.measure].append(each)
        results = [
            result
            for check in self.definitions.checks
            for method in dict.fromkeys([*design.methods, *self.policy.require, MODEL])
            if self.definitions.concerns(check.name, method) and not check.derived
            for result in self._results(check, method, taken.get((check.name, method), {}), design)
        ]
        under_floor = [each for each in results if each.value is not None and each.value < _floor(each.definition)]
        results = [self._unless_withheld(result, under_floor, design) for result in results]
        slices: list[OfSlice] = []
        for method in design.methods if LOWEST in self.definitions.measures else ():
            if method in self.policy.require or method not in self.definitions.controls:
                own = self._slices(method, by_method[method], design)
                slices += (
                    own := [OfSlice(name, self._unless_withheld(each, under_floor, design)) for name, each in own]
                )
                fails = self.verdict_if_required(Summary(results), method) == "fail"
                if not fails and (worst := worst_of(own, self.definitions)):
                    results.append(worst)
        return Summary(results, slices)

    def _slices(self, method: str, taken: Taken, design: Design) -> list[OfSlice]:
        gating = self._requiring(method).gating_measures(method, self.definitions)
        if not self.policy.gates_methods(self.definitions):
            return []
        bars = judge_bars(method, taken, design, self.policy, self.definitions, MIN_REACTING)
        return [*bars, *judge_slices(method, gating, taken, design, self.policy, MIN_REACTING)]

    def _requiring(self, method: str) -> Policy:
        policy = self.policy
        checks = policy.checks if policy.gates_methods(self.definitions) else self.definitions.gating_checks()
        return policy.model_copy(update={"require": (method,), "checks": checks})

    def verdict_if_required(self, summary: Summary, method: str) -> Verdict:
        return verdict_of(self.results_if_required(summary, method))

    def results_if_required(self, summary: Summary, method: str) -> list[Result]:
        """Those that would gate. A measure that was not taken is among them, as skipped."""
        found = [
            summary.get(measure.path, method) or Result(measure, method, None, False, "skipped", cause=_UNMEASURED)
            for measure in self._requiring(method).gating_measures(method, self.definitions)
        ]
        worst = (summary.get(path, method) for path in (LOWEST, HIGHEST))
        return [*(each for each in found if not each.is_due_to(_OTHER_VERSION)), *filter(None, worst)]

    def _results(self, check: CheckInfo, method: str, by_measure: ByMeasure, design: Design) -> Iterator[Result]:
        whole = {each.measure: each for each in design.estimates if (each.check, each.method) == (check.name, method)}
        skip = design.skipped.get(check.name, {}).get(method)
        for measure in check.measures:
            blank = Result(measure, method, self.policy.threshold(measure), self.policy.gates(measure, method), "info")
            if measure.path in design.uncompared:
                yield replace(blank, required=False, verdict="skipped", cause=_OTHER_VERSION)
            elif measure.name in whole:
                # Some measures count only a part of the records that their check had.
                yield self._decided(_as_given(blank, whole[measure.name]), max(each.n for each in whole.values()), {})
            elif taken := by_measure.get(measure.name):
                mean = averaged(blank, taken, design.weights_for(len(taken)), len(design.rounds), design.score_output)
                yield self._decided(mean, len(taken), by_measure)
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
        if result.value is None or (result.low is None and not measure.paired):
            return _undecided(result, result.cause or _NO_INTERVAL)
        # A change with no interval is the same for every example.
        if result.is_proven_bad or (result.low is None and result.looks_bad):
            side = "below" if measure.higher_is_better else "above"
            return replace(result, verdict="fail", cause=_PROVEN_BAD.of(side=side))
        if measure.paired and result.looks_bad:
            return _undecided(result, LIKELY_DROP)
        if not result.is_proven_good and not measure.paired:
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
        causes += [
            WITHHELD_FAIL.of(why=doubt.cause.with_remedy)
            for doubt in design.doubts
            if result.verdict == "fail" and result.path in doubt.fails_on and doubt.method in (None, result.method)
        ]
        is_judged = result.verdict not in ("info", "skipped") and not result.is_due_to(TOO_FEW)
        return _undecided(result, causes[0]) if causes and is_judged else result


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
    cause = LEFT_OUT.of(counts=given.reason) if given.reason else None
    return replace(blank, value=given.value, low=given.low, high=given.high, n=given.n, cause=cause)


def _undecided(result: Result, cause: Cause) -> Result:
    return replace(result, verdict="inconclusive", cause=cause)
