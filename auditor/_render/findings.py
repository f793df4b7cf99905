"""What a report says, in words. Every rendering shares these sentences."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from auditor import _stats
from auditor._catalog import CONTROL, MEASURES, method_info
from auditor._judge import MIN_REACTING, Row, by_gain, deciding_rows, examples_to_decide, verdict_of
from auditor._report import Report
from auditor._settings import Settings, flag

# The options that change which examples are drawn or how the model reads them.
_REPEATED_OPTIONS = (
    *("loader", "base", "labels", "task", "text_field", "pair_field", "label_field"),
    *("attributions", "max_length", "hide", "examples", "seed"),
)


@dataclass(frozen=True)
class Headline:
    verdict: str
    answer: str
    reasons: list[str]
    warnings: list[str]
    passed: str
    next_step: str | None
    command: list[str] | None  # quoted pieces, to be joined with spaces


def headline(report: Report) -> Headline:
    summary, run = report.summary.to_pylist(), report.run
    required = run["policy"]["require"]
    verdicts = method_verdicts(report)
    blamed = [method for method in required if verdicts[method] == report.verdict]
    passing = [method for method in by_gain(summary) if verdicts[method] == "pass"]
    reasons = [_reason(report, method, verdicts[method], summary) for method in required]
    instead = next((method for method in passing if method not in required), None)
    offer = instead and report.verdict != "pass"
    return Headline(
        report.verdict,
        _answer(report.verdict, blamed or required),
        reasons,
        [*run["warnings"], *_threshold_warnings(report), *_control_warnings(summary)],
        _passed(report, passing),
        f"To ship {instead} instead, and gate on it:" if offer else None,
        _command(report, str(instead)) if offer else None,
    )


def method_verdicts(report: Report) -> dict[str, str]:
    """For each method, the verdict that requiring it would give."""
    summary, policy = report.summary.to_pylist(), report.run["policy"]
    verdicts = {}
    for method in dict.fromkeys([*report.run["design"]["methods"], *policy["require"]]):
        rows = deciding_rows(summary, method, policy["checks"])
        ran = {row["check"] for row in rows}
        untested = method_info(method).reads_attention and "permutation" in set(policy["checks"]) - ran
        verdict = verdict_of(rows)
        verdicts[method] = "inconclusive" if untested and verdict == "pass" else verdict
    return verdicts


def listed(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def _answer(verdict: str, methods: Sequence[str]) -> str:
    names, several = listed(methods), len(methods) > 1
    if verdict == "pass":
        return f"{names} passed every required check."
    if verdict == "fail":
        return (
            f"{names} {'are not faithful explanations' if several else 'is not a faithful explanation'} of this model."
        )
    return f"this audit cannot tell whether {names} {'are' if several else 'is'} faithful."


def _reason(report: Report, method: str, verdict: str, summary: list[Row]) -> str:
    rows = {row["measure"]: row for row in summary if row["required"] and row["method"] == method}
    wins = [rows[name] for name in ("win_hiding", "win_keeping") if name in rows]
    if verdict == "pass":
        claims = ["the words it highlights matter more than random ones"] if wins else []
        claims += ["they act through its weights"] if "moved" in rows else []
        return f"For {method}, {', and '.join(claims) or 'every measure meets its threshold'}."
    if verdict == "fail":
        return _failure(method, rows, wins)
    return _doubt(report, method, list(rows.values()))


def _failure(method: str, rows: dict[str, Row], wins: list[Row]) -> str:
    def figure(row: Row) -> str:
        return f"{row['value']:.0%} of the time ({row['threshold']:.0%} is needed)"

    failed = {name: row for name, row in rows.items() if row["verdict"] == "fail"}
    sentences = []
    if lost := [row for row in wins if row["verdict"] == "fail"]:
        ways = {"win_hiding": "hiding its top words", "win_keeping": "keeping only its top words"}
        evidence = ", and ".join(f"{ways[row['measure']]} beats a random choice {figure(row)}" for row in lost)
        sentences.append(f"{method} points at the wrong words: {evidence}.")
    if "moved" in failed:
        if lost:
            opening = "Nor are its weights"
        elif wins and all(row["low"] is not None and row["low"] > 0.5 for row in wins):
            opening = f"{method} points at words that matter, but the weights are not"
        else:
            opening = f"The weights of {method} are not"
        sentences.append(
            f"{opening} what drives the prediction: shuffling them does about what hiding those words does "
            f"only {figure(failed['moved'])}."
        )
    for name, row in failed.items():
        if name not in ("win_hiding", "win_keeping", "moved"):
            sentences.append(
                f"For {method}, {row['check']}.{name} is {row['value']:.2f}; its threshold is {row['threshold']:.2f}."
            )
    return " ".join(sentences)


def _doubt(report: Report, method: str, rows: list[Row]) -> str:
    if not rows:
        return f"No gating check applies to {method}."
    if skipped := [row for row in rows if row["verdict"] == "skipped"]:
        checks = listed(list(dict.fromkeys(row["check"] for row in skipped)))
        return f"For {method}, {checks} could not run: {skipped[0]['reason']}."
    open_rows = [row for row in rows if row["verdict"] == "inconclusive"]
    sample = report.run["sample"]
    first = open_rows[0]
    if first["value"] is None or first["n"] < MIN_REACTING or "includes" not in first["reason"]:
        sentence = f"For {method}, {first['reason']}."
        if not first["n"]:
            return f"{sentence} A model that is untrained, or ignores these texts, has nothing to explain."
    else:
        figures = [
            f"{row['measure']} is {row['value']:.2f} ({row['low']:.2f} to {row['high']:.2f})" for row in open_rows
        ]
        thresholds = listed(list(dict.fromkeys(f"{row['threshold']:.2f}" for row in open_rows)))
        sentence = f"For {method}, {listed(figures)}, which could lie on either side of {thresholds}."
    return f"{sentence} {_sample_advice(open_rows, sample['audited'], sample['available'])}"


def _sample_advice(rows: list[Row], audited: int, available: int) -> str:
    higher = {measure.path: measure.higher_is_better for measure in MEASURES}
    leaning_bad = [
        row
        for row in rows
        if row["n"] and (row["value"] < row["threshold"]) == higher[f"{row['check']}.{row['measure']}"]
    ]
    # One fail decides the verdict; a pass needs every row.
    estimates = [examples_to_decide(row, audited) or np.inf for row in leaning_bad or rows]
    needed = min(estimates) if leaning_bad else max(estimates)
    if needed == np.inf:
        return "It is so near the threshold that no practical number of examples would decide it."
    if needed > available:
        return f"About {needed:,} examples would probably decide it, and the data has {available:,}: add more."
    return f"About {needed:,} examples would probably decide it: use --examples {needed}."


def tied_groups(report: Report, methods: Sequence[str]) -> list[list[str]]:
    """Methods in order, grouped where a paired test cannot tell one's gain from its group's best."""
    gains: dict[str, dict[int, float]] = defaultdict(dict)
    for row in report.measurements.filter(np.equal(report.measurements["measure"], "gain")).to_pylist():
        if row["value"] is not None:
            gains[row["method"]][row["row"]] = row["value"]
    groups: list[list[str]] = []
    for method in methods:
        if groups:
            best = gains[groups[-1][0]]
            leads = np.array([best[row] - gain for row, gain in gains[method].items() if row in best])
            interval = _stats.student_interval(leads)
            if interval is None or interval[0] <= 0:
                groups[-1].append(method)
                continue
        groups.append([method])
    return groups


def _passed(report: Report, passing: list[str]) -> str:
    if not passing:
        return "No explanation that was tested passed."
    groups = [listed(group) + (" (tied)" if len(group) > 1 else "") for group in tied_groups(report, passing)]
    return f"Passed{', best first' if len(passing) > 1 else ''}: {'; '.join(groups)}."


def _threshold_warnings(report: Report) -> list[str]:
    warnings = []
    for measure in MEASURES:
        given = report.run["policy"]["thresholds"].get(measure.path)
        if (
            given is not None
            and measure.threshold is not None
            and (given < measure.threshold) == measure.higher_is_better
            and given != measure.threshold
        ):
            warnings.append(
                f"The threshold of {measure.path} is {given:.2f}, looser than the default {measure.threshold:.2f}."
            )
    return warnings


def _control_warnings(summary: list[Row]) -> list[str]:
    return [
        f"Random scores beat chance (win rate {row['value']:.2f}), which should be rare. Confirm with another --seed."
        for row in summary
        if (row["method"], row["measure"]) == (CONTROL, "win_rate") and row["n"] and row["low"] > 0.5
    ]


def _command(report: Report, method: str) -> list[str]:
    run, defaults = report.run, asdict(Settings())
    pieces = ["auditor check", shlex.quote(run["model"]["name"]), shlex.quote(run["data"]["name"])]
    for name in _REPEATED_OPTIONS:
        value = run["settings"].get(name)
        if value is not None and value != defaults[name]:
            pieces.append(shlex.join([flag(name), ",".join(value) if isinstance(value, list) else str(value)]))
    return [*pieces, f"--require {method}"]
