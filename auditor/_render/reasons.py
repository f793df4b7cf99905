"""The answer, and the reason for each required method's verdict. No sentence claims more than the figures show."""

from collections.abc import Sequence

import numpy as np

from auditor._render.interim import MODEL, REGRESSION, WHOLE_DATA_CHECKS, measure_at
from auditor._config.policy import Policy
from auditor._render.rows import listed, path_of, required_rows, rule
from auditor._report.report import Report
from auditor._render.interim import MIN_REACTING, STRADDLES, Row, examples_to_decide

_WINS = {"win_hiding": "hiding its top words", "win_keeping": "keeping only its top words"}
_CHANCE = 0.5


def answer(report: Report, subjects: Sequence[str]) -> str:
    methods = [_named(subject) for subject in subjects]
    if report.verdict == "inconclusive" and MODEL in subjects:
        return f"this audit cannot tell whether {listed(methods)} meet{'' if len(methods) > 1 else 's'} the policy."
    if report.verdict == "pass":
        return f"{listed(methods)} passed every required check."
    if report.verdict == "inconclusive":
        return f"this audit cannot tell whether {listed(methods)} {'are' if len(methods) > 1 else 'is'} faithful."
    failed = [row for row in required_rows(report) if row["verdict"] == "fail"]
    if names := _methods_of([row for row in failed if _fails_by_default(row)]):
        what = "are not faithful explanations" if len(names) > 1 else "is not a faithful explanation"
        return f"{listed(names)} {what} of this model."
    if names := _methods_of([row for row in failed if row["check"] == REGRESSION]):
        return f"{listed(names)} {'are' if len(names) > 1 else 'is'} less faithful than in the baseline."
    return f"{listed(methods)} {'do' if len(methods) > 1 else 'does'} not meet the policy."


def reason(report: Report, subject: str, verdict: str) -> str:
    rows, method = [row for row in required_rows(report) if row["method"] == subject], _named(subject)
    if verdict == "pass":
        sentences = [_success(method, rows)]
    elif verdict == "fail":
        sentences = _failure(method, rows)
    else:
        sentences = _doubt(report, method, rows)
    sentences += [_change(row) for row in rows if row["check"] == REGRESSION and row["verdict"] in ("pass", "fail")]
    return " ".join(sentences)


def _named(subject: str) -> str:
    return "the model" if subject == MODEL else subject


def _methods_of(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(row["method"] for row in rows))


def _fails_by_default(row: Row) -> bool:
    """Missing a stricter threshold of the user's own does not make a method unfaithful."""
    measure = measure_at(path_of(row))
    return measure.threshold is not None and not measure.paired and row["high"] < measure.threshold


def _beats_chance(rows: list[Row]) -> bool:
    wins = [row for row in rows if row["measure"] in _WINS]
    return bool(wins) and all(row["low"] is not None and row["low"] > _CHANCE for row in wins)


def _success(method: str, rows: list[Row]) -> str:
    claims = ["the words it highlights matter more than random ones"] if _beats_chance(rows) else []
    if claims and any(row["measure"] == "moved" and row["low"] > _CHANCE for row in rows):
        claims.append("they act through its weights")
    return f"For {method}, {', and '.join(claims) or 'every measure meets its threshold'}."


def _failure(method: str, rows: list[Row]) -> list[str]:
    def figure(row: Row) -> str:
        return f"{row['value']:.0%} of the time ({row['threshold']:.0%} is needed)"

    failed = [row for row in rows if row["verdict"] == "fail" and row["check"] != REGRESSION]
    plain = {row["measure"]: row for row in failed if _fails_by_default(row)}
    sentences = []
    if lost := [f"{way} beats a random choice {figure(plain[name])}" for name, way in _WINS.items() if name in plain]:
        sentences.append(f"{method} points at the wrong words: {', and '.join(lost)}.")
    if "moved" in plain:
        if lost:
            opening = "Nor are its weights"
        elif _beats_chance(rows):
            opening = f"{method} points at words that matter, but the weights are not"
        else:
            opening = f"The weights of {method} are not"
        sentences.append(
            f"{opening} what drives the prediction: shuffling them does about what hiding those words does "
            f"only {figure(plain['moved'])}."
        )
    return sentences + [
        f"For {method}, {path_of(row)} is {_range(row)}, and the policy wants {rule(row)}."
        for row in failed
        if not _fails_by_default(row)
    ]


def _change(row: Row) -> str:
    method, examples = row["method"], f"on the same {row['n']:,} examples"
    if row["verdict"] == "fail":
        return (
            f"Since the baseline, the win rate of {method} has changed by {_range(row)} {examples}, "
            f"which is wholly below {row['threshold']:.2f}."
        )
    possible = row["reason"].partition(";")[0]
    return f"Since the baseline, its win rate has changed by {row['value']:+.2f} {examples}; {possible}."


def _range(row: Row) -> str:
    return f"{row['value']:.2f} ({row['low']:.2f} to {row['high']:.2f})"


def _doubt(report: Report, method: str, rows: list[Row]) -> list[str]:
    if doubts := report.info.design.standing_doubts(report.info.policy):
        weak = ["If the model is known to be this weak, set accept_weak_model = true in the policy."]
        withheld = f"The verdict on {method} is withheld, since {str(doubts[0].cause).partition('. ')[0]}."
        return [withheld, *(weak if all(doubt.of_weakness for doubt in doubts) else [])]
    sentences = []
    skipped = [row for row in rows if row["verdict"] == "skipped"]
    for why in dict.fromkeys(row["reason"] for row in skipped):
        checks = listed(list(dict.fromkeys(row["check"] for row in skipped if row["reason"] == why)))
        sentences.append(f"For {method}, {checks} could not run: {why}.")
    if skipped and skipped[0]["method"] not in (MODEL, *report.run["design"]["methods"]):
        sentences.append(f"Run the audit again with --require {method}.")
    open_rows = [row for row in rows if row["verdict"] == "inconclusive"]
    close = [row for row in open_rows if row["reason"] == STRADDLES]
    if other := next((row for row in open_rows if row not in close), None):
        sentences.append(f"For {method}, {other['reason']}.")
    if close:
        thresholds = listed(list(dict.fromkeys(f"{row['threshold']:.2f}" for row in close)))
        figures = listed([f"{row['measure']} is {_range(row)}" for row in close])
        sentences.append(f"For {method}, {figures}, which could lie on either side of {thresholds}.")
    return sentences + _advice(report, open_rows) if open_rows and not skipped else sentences


def _advice(report: Report, rows: list[Row]) -> list[str]:
    sample, fewest = report.run["sample"], report.run["policy"]["min_examples"]
    if all(row["check"] in WHOLE_DATA_CHECKS for row in rows):
        return ["More records would narrow the interval."] if any(row["reason"] == STRADDLES for row in rows) else []
    own = [row for row in rows if row["check"] not in (REGRESSION, *WHOLE_DATA_CHECKS)]
    scarce = [row for row in own if measure_at(path_of(row)).needs_reaction and row["n"] < MIN_REACTING]
    if any(not row["n"] for row in scarce):
        return ["A model that is untrained, or ignores these texts, has nothing to explain."]
    wanting = [row for row in own if row["reason"] == STRADDLES or row in scarce]
    short = any("min_examples" in row["reason"] for row in rows)
    if not wanting and not short:
        return [] if own else ["Make the baseline again, on more examples."]
    needed = max(_examples_to_decide(report, wanting) if wanting else 0, fewest)
    if needed == np.inf:
        return ["It is so near the threshold that no practical number of examples would decide it."]
    opening = f"About {needed:,} examples would probably decide it" if wanting else f"It needs {needed:,}"
    if needed > sample["available"]:
        return [f"{opening}, and the data has {sample['available']:,}: add more."]
    return [f"{opening}: {'run check with' if 'judged_again' in report.run else 'use'} --examples {needed}."]


def _examples_to_decide(report: Report, rows: list[Row]) -> float:
    def measured(row: Row) -> int:
        """Fewer than were audited, for a method that was not required then."""
        same = [np.equal(report.measurements[column], row[column]) for column in ("check", "method", "measure")]
        return int(np.logical_and.reduce(same).sum())

    leaning_bad = [
        row for row in rows if (row["value"] < row["threshold"]) == measure_at(path_of(row)).higher_is_better
    ]
    # One fail decides the verdict; a pass needs every row.
    estimates = [examples_to_decide(row, measured(row)) or np.inf for row in leaning_bad or rows]
    return min(estimates) if leaning_bad else max(estimates)
