"""Judges groups of records, since an average can hide a group on which every heatmap is wrong."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from auditor._config.definitions import HIGHEST, LOWEST, Definitions, Measure
from auditor._config.policy import Policy
from auditor._results.design import Design, Slice
from auditor._results.means import averaged
from auditor._results.summary import Measurement, OfSlice, Result
from auditor._util.causes import Cause

FEWEST = 10  # examples that react
STEPS = 6  # of further sampling
EVERYTHING = "all records"

PROVEN_BAD = Cause("slice-bad", "for {slice}, the whole interval of {path} is past its threshold")
LOOKS_BAD = Cause("slice-looks-bad", "for {slice}, {path} is past its threshold, on too few examples to fail")
UNDER_BAR = Cause("under-bar", "for {slice}, {path} is under its bar, though not proven so")
TOO_FEW = Cause("slice-too-few", "{n} of its {examples} examples count; {needed} are needed")
_NO_SIGN = Cause("slice-looks-right", "it looks right, and is not proven so")

Taken = Mapping[str, Sequence[Measurement]]  # one method's measurements, by the measure's path


def judge_slices(
    method: str, gating: Sequence[Measure], taken: Taken, design: Design, policy: Policy, fewest: int
) -> Iterator[OfSlice]:
    """All the slices, at all their looks, share one error rate. None fails until `fewest` examples count in all."""
    looks = len(design.slices) * (len(design.rounds) + STEPS)
    counted = {path: sum(each.value is not None for each in own) for path, own in taken.items()}
    for group in design.slices:
        rows = set(group.rows)
        for measure in (each for each in gating if each.path in taken and not each.paired):
            own = [each for each in taken[measure.path] if each.row in rows]
            blank = _blank(measure, method, policy.threshold(measure), policy)
            result = averaged(blank, own, group.weights, looks, design.score_output)
            # A few examples are enough to block a pass where they would fail on their own.
            is_telling = result.n >= FEWEST or averaged(blank, own, group.weights, 1, design.score_output).is_proven_bad
            yield OfSlice(group.name, _decided(result, group, len(own), is_telling, counted[measure.path] >= fewest))


def judge_bars(
    method: str, taken: Taken, design: Design, policy: Policy, definitions: Definitions, fewest: int
) -> Iterator[OfSlice]:
    """The texts on which a heatmap is plainly wrong are a group too, though no column names it."""
    extra = set(design.extra_rows)
    for path, measurements in taken.items():
        measure = definitions.measures[path]
        is_lifted = path in policy.thresholds or f"{measure.check}.{measure.bar_with}" in policy.thresholds
        if measure.bar is not None and measure.check in policy.checks and not is_lifted:
            own = [each for each in measurements if each.row not in extra]
            blank = _blank(measure, method, measure.bar, policy)
            result = averaged(blank, own, design.weights_for(len(own)), len(design.rounds), design.score_output)
            if result.n >= fewest and result.looks_bad:
                cause = (PROVEN_BAD if result.is_proven_bad else UNDER_BAR).of(slice=EVERYTHING, path=path)
                verdict = replace(result, verdict="fail" if result.is_proven_bad else "inconclusive", cause=cause)
                yield OfSlice(EVERYTHING, verdict)


def worst_of(slices: Sequence[OfSlice], definitions: Definitions) -> Result | None:
    """What keeps one method from passing, as a row of the summary."""
    blocking = [result for _, result in slices if result.looks_bad and not result.is_due_to(TOO_FEW)]
    if not blocking:
        return None
    worst = min(blocking, key=lambda each: (each.verdict != "fail", not each.is_due_to(UNDER_BAR), -each.shortfall))
    return replace(worst, definition=definitions.measures[LOWEST if worst.definition.higher_is_better else HIGHEST])


def _blank(measure: Measure, method: str, threshold: float | None, policy: Policy) -> Result:
    own = policy.thresholds.get(LOWEST if measure.higher_is_better else HIGHEST, threshold)
    return Result(measure, method, own, method in policy.require, "info")


def _decided(result: Result, group: Slice, examples: int, is_telling: bool, may_fail: bool) -> Result:
    where = {"slice": group.name, "path": result.path}
    if result.is_proven_bad and may_fail:
        return replace(result, verdict="fail", cause=PROVEN_BAD.of(**where))
    if not is_telling:
        return replace(result, verdict="inconclusive", cause=TOO_FEW.of(n=result.n, examples=examples, needed=FEWEST))
    if result.looks_bad:
        return replace(result, verdict="inconclusive", cause=LOOKS_BAD.of(**where))
    return replace(result, verdict="pass") if result.is_proven_good else replace(result, cause=_NO_SIGN)
