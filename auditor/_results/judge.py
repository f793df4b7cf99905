"""Measurements and a policy in; summary rows and a verdict out. No model is needed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np

from auditor._config.definitions import (
    CHECKS,
    CONTROL,
    GATING_CHECKS,
    MEASURES,
    MIN_PAIRED,
    MODEL,
    REGRESSION,
    Measure,
    concerns,
    measures_of,
)
from auditor._config.policy import Policy
from auditor._stats import intervals

Row = dict[str, Any]
MIN_REACTING = 20
MOST_LOST = 0.1  # the share of the records that a model or a method may fail on
SCORES_NOT_FINITE = "the method's scores are not finite"
STRADDLES = "the interval includes the threshold"
NO_BASELINE = "no --baseline was given"
LEAST_STABILITY = 0.5  # under this correlation, more of a heatmap is noise than not
UNSTABLE = "its heatmaps change too much from one set of samples to the next; raise --samples"
_UNMEASURED = "it was not measured"
EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}


@dataclass(frozen=True)
class Doubt:
    """Evidence that the audit is not of the model that the user means, on the data that they mean."""

    code: str
    text: str
    of_weakness: bool = True  # a model that is merely weak would give it too


@dataclass(frozen=True)
class Design:
    """What judging must know about how the measurements were taken. Stored in run.json."""

    methods: Sequence[str]
    checks: Sequence[str]
    looks: Sequence[int]  # the planned sample sizes, which the intervals pay for
    skipped: Mapping[str, Mapping[str, str]]  # check -> method -> why it could not run
    score_output: bool = False
    doubts: Sequence[Doubt] = ()
    estimates: Sequence[Row] = ()  # of the checks that take the data as a whole, each with its interval

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Design":
        doubts = [Doubt(**doubt) for doubt in stored.get("doubts", ())]
        doubts += [Doubt("near-chance", stored["cannot_pass"])] if stored.get("cannot_pass") else []
        return replace(cls(**{name: stored[name] for name in cls.__annotations__ if name in stored}), doubts=doubts)

    def standing_doubts(self, policy: Policy) -> list[Doubt]:
        return [doubt for doubt in self.doubts if not (doubt.of_weakness and policy.accept_weak_model)]


def summarise(measurements: Iterable[Row], design: Design, policy: Policy) -> list[Row]:
    taken: dict[tuple[str, str], dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in measurements:
        taken[row["check"], row["method"]][row["measure"]].append(row)

    estimates = {(row["check"], row["method"], row["measure"]): row for row in design.estimates}
    steadiness = (row for row in design.estimates if row["measure"] == "correlation" and row["value"] is not None)
    unstable = {row["method"] for row in steadiness if row["value"] < LEAST_STABILITY}

    doubts = design.standing_doubts(policy)
    summary = []
    for check in CHECKS:
        for method in dict.fromkeys([*design.methods, *policy.require, MODEL]):
            if not concerns(check, method):
                continue
            by_measure = taken.get((check, method), {})
            skip = design.skipped.get(check, {}).get(method)
            for measure in measures_of(check):
                required = policy.gates(measure, method)
                row = dict.fromkeys(("value", "low", "high", "reason")) | {
                    "check": check,
                    "method": method,
                    "measure": measure.name,
                    "threshold": policy.threshold(measure),
                    "n": 0,
                    "required": required,
                }
                whole = estimates.get((check, method, measure.name))
                if whole or measure.name in by_measure:
                    row |= whole or _estimate(measure, by_measure[measure.name], design)
                    examples = _most_counted(design, check, method) if whole else len(by_measure[measure.name])
                    decision = _decide(measure, row, by_measure, examples, policy.min_examples if required else 0)
                    unscored = sum(each["reason"] == SCORES_NOT_FINITE for each in by_measure.get(measure.name, ()))
                    if unscored > MOST_LOST * examples and decision["verdict"] != "info":
                        decision = _undecided(f"its scores are not finite on {unscored} of {examples} examples")
                    if method in unstable and check != "stability" and decision["verdict"] != "info":
                        decision = _undecided(UNSTABLE)
                    if doubts and decision["verdict"] != "info":
                        decision = _undecided(doubts[0].text)
                    summary.append(row | decision)
                elif skip or required:
                    summary.append(row | {"verdict": "skipped", "reason": skip or _unmeasured(check, design)})
    return summary


def _most_counted(design: Design, check: str, method: str) -> int:
    """The records that a whole check had. Some of its measures count only a part of them."""
    return max(row["n"] for row in design.estimates if (row["check"], row["method"]) == (check, method))


def _unmeasured(check: str, design: Design) -> str:
    return NO_BASELINE if check == REGRESSION and check not in design.checks else _UNMEASURED


def verdict_of(rows: Iterable[Row]) -> str:
    """Pass only if there are rows and all of them pass."""
    verdicts = {row["verdict"] for row in rows}
    if "fail" in verdicts:
        return "fail"
    return "pass" if verdicts == {"pass"} else "inconclusive"


def overall_verdict(summary: Iterable[Row]) -> str:
    return verdict_of(row for row in summary if row["required"])


def verdict_if_required(summary: Iterable[Row], method: str, policy: Policy) -> str:
    return verdict_of(rows_if_required(summary, method, policy))


def rows_if_required(summary: Iterable[Row], method: str, policy: Policy) -> list[Row]:
    """The rows that would gate. A measure that was not taken is among them, as skipped."""
    rows = {(row["check"], row["measure"]): row for row in summary if row["method"] == method}
    requiring = replace(policy, require=(method,), checks=policy.checks if policy.gates_methods else GATING_CHECKS)
    gating = [measure for measure in MEASURES if requiring.gates(measure, method) and concerns(measure.check, method)]
    absent = {"verdict": "skipped", "reason": _UNMEASURED}
    return [rows.get((measure.check, measure.name), absent | {"check": measure.check}) for measure in gating]


def by_gain(summary: Iterable[Row]) -> list[str]:
    """The measured methods, best first, without the control."""
    gains = {
        row["method"]: row["value"]
        for row in summary
        if row["measure"] == "gain" and row["value"] is not None and row["method"] != CONTROL
    }
    return sorted(gains, key=lambda method: -gains[method])


def examples_to_decide(row: Row, examples: int) -> int | None:
    """Roughly the sample that would decide an inconclusive row; None if no practical one would."""
    if not row["n"] or row["low"] is None or row["value"] == row["threshold"]:
        return None
    edge = row["low"] if row["value"] > row["threshold"] else row["high"]
    growth = ((row["value"] - edge) / (row["value"] - row["threshold"])) ** 2
    # Half as many again: a sample that only just suffices on average decides half the time.
    needed = 1.5 * examples * max(growth, MIN_REACTING / row["n"], 1)
    step = 10 ** max(1, int(np.log10(needed)) - 1)
    return ceil(needed / step) * step if needed <= 100_000 else None


def _estimate(measure: Measure, rows: list[Row], design: Design) -> Row:
    values = np.array([row["value"] for row in rows if row["value"] is not None])
    missing = Counter(row["reason"] for row in rows if row["value"] is None)
    reason = "; ".join(f"{count} left out: {why}" for why, count in sorted(missing.items())) or None
    if not len(values):
        return {"reason": reason}
    interval: intervals.Interval | None
    if measure.share:
        interval = intervals.share_interval(int(values.sum()), len(values), len(design.looks))
    elif measure.bounds is None or (measure.in_output_units and design.score_output):
        interval = intervals.student_interval(values, len(design.looks))
    else:
        interval = intervals.mean_interval(values, measure.bounds, design.looks)
    low, high = interval or (None, None)
    return {"value": float(values.mean()), "low": low, "high": high, "n": len(values), "reason": reason}


def _decide(measure: Measure, row: Row, by_measure: Mapping[str, list[Row]], examples: int, fewest: int) -> Row:
    threshold = row["threshold"]
    if threshold is None:
        return {"verdict": "info"}
    if measure.paired and examples < MIN_PAIRED:
        return _undecided(f"{examples} examples are shared with the baseline; {MIN_PAIRED} are needed")
    if measure.needs_reaction and row["n"] < MIN_REACTING:
        where = " in both releases" if measure.paired else ""
        return _undecided(f"{row['n']} of {examples} examples react to erasure{where}; {MIN_REACTING} are needed")
    if row["low"] is None:
        return _undecided(row["reason"] or "too few distinct values for an interval")
    if measure.higher_is_better:
        good, bad = row["low"] >= threshold, row["high"] < threshold
    else:
        good, bad = row["high"] <= threshold, row["low"] > threshold
    if bad:
        side = "below" if measure.higher_is_better else "above"
        return {"verdict": "fail", "reason": f"the whole interval is {side} the threshold"}
    if not good and not measure.paired:
        return _undecided(STRADDLES)
    if examples < fewest:
        return _undecided(f"{examples:,} examples were measured, and the policy's min_examples is {fewest:,}")
    if measure.paired:
        return {"verdict": "pass", "reason": "; ".join(filter(None, [_possible_drop(row["low"]), row["reason"]]))}
    if any(marker["value"] for marker in by_measure.get(measure.lower_bound_if or "", ())):
        return _undecided("a search gives only a lower bound, which cannot prove a pass")
    return {"verdict": "pass"}


def _possible_drop(low: float) -> str:
    return f"a drop of up to {-low:.3f} cannot be ruled out" if low < 0 else "any drop is ruled out"


def _undecided(reason: str) -> Row:
    return {"verdict": "inconclusive", "reason": reason}
