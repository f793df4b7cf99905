"""The methods of one audit, set against each other."""

from collections.abc import Sequence

import numpy as np

from auditor._results.results import Results
from auditor._results.summary import GAIN, Verdict
from auditor._stats import intervals


def method_verdicts(results: Results) -> dict[str, Verdict]:
    """For each method, the verdict that requiring it would give."""
    info, judge = results.info, results.judge
    too_few = info.sample.audited < info.policy.min_examples
    methods = dict.fromkeys([*info.design.methods, *info.policy.require])
    verdicts = {method: judge.verdict_if_required(results.judged, method) for method in methods}
    return {
        method: "inconclusive" if too_few and verdict == "pass" else verdict for method, verdict in verdicts.items()
    }


def tied_groups(results: Results, methods: Sequence[str]) -> list[list[str]]:
    """Methods in order, grouped where a paired test cannot tell one's gain from its group's best."""
    groups: list[list[str]] = []
    for method in methods:
        if groups and not _leads(results, groups[-1][0], method):
            groups[-1].append(method)
        else:
            groups.append([method])
    return groups


def defined_values(results: Results, path: str, method: str) -> dict[int, float]:
    """One measure, by the row of each example that has it."""
    return {row: value for row, value in results.values(path, method).items() if value is not None}


def _leads(results: Results, best: str, other: str) -> bool:
    ahead, behind = (defined_values(results, GAIN, method) for method in (best, other))
    interval = intervals.student_interval(np.array([ahead[row] - behind[row] for row in behind if row in ahead]))
    return interval is not None and interval[0] > 0
