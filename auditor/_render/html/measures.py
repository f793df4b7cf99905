"""The summary's rows, each with its interval placed on a scale beside its threshold."""

from collections import defaultdict
from typing import Any

from auditor._render.interim import ABSTAINING, CONTROL, MEASURES
from auditor._render import position, uncertainty
from auditor._render.findings import method_verdicts
from auditor._render.rows import path_of, rule
from auditor._render.terms import in_terms_of
from auditor._report.report import Report
from auditor._render.interim import Row, by_gain

QUESTIONS = {
    "erasure": "Do the highlighted words matter more than random ones?",
    "permutation": "Do those words act through the attention weights?",
    "agreement": "Does attention rank words as gradients and leave-one-out do?",
    "adversarial": "Can a very different attention give the same prediction?",
    "position": position.QUESTION,
    "stability": "Does a method give the same heatmap under fresh samples?",
    "ranking": "Does the model put the right answers first?",
    "calibration": "Do the model's probabilities mean what they say?",
    "abstention": "Does abstaining on the doubtful cases remove the errors?",
    "plausibility": "Does it match the rationales? (Plausibility, not faithfulness.)",
    "completeness": "Do the scores of integrated gradients add up?",
    "regression": "Is it worse than the baseline?",
}
MEANINGS = {
    "erasure.win_hiding": "Hiding its top words beats hiding random ones",
    "erasure.win_keeping": "Keeping its top words beats keeping random ones",
    "erasure.win_rate": "The mean of those two; chance is 0.50",
    "erasure.reacts": "The prediction reacts to erasure",
    "erasure.comprehensiveness": "Drop on hiding its top words",
    "erasure.sufficiency": "Drop on keeping only its top words",
    "erasure.gain": "Advantage over random words",
    "permutation.moved": "Shuffling the weights acts like hiding the words",
    "permutation.tvd": "Change in the output on shuffling",
    "permutation.uniform_tvd": "Change in the output on flattening",
    "agreement.tau_gradient": "Ranks like gradients",
    "agreement.tau_loo": "Ranks like leave-one-out",
    "agreement.tau_gradient_loo": "Gradients rank like leave-one-out, for scale",
    "agreement.tau_integrated_gradients": "Ranks like integrated gradients",
    "agreement.tau_shap": "Ranks like Shapley values",
    "agreement.significant_gradient": "Tau with gradients has p < 0.05",
    "agreement.significant_loo": "Tau with leave-one-out has p < 0.05",
    "agreement.overlap_gradient": "Top fifth shared with gradients",
    "agreement.overlap_loo": "Top fifth shared with leave-one-out",
    "adversarial.jsd": "Distance to another heatmap with the same output",
    "adversarial.tvd": "Change in the output under that heatmap",
    "adversarial.searched": "Found by a search, so only a lower bound",
    "plausibility.auprc": "Ranks the rationale's words first",
    "plausibility.token_f1": "Its top words are the rationale's",
    "completeness.error": "Relative error of the sum",
    "completeness.missed": "The sum is off by over 5%",
    "completeness.steps": "Integration steps",
    "regression.win_rate_change": "Change in win rate from the baseline",
    "position.excess_bias": "Attention in the outer fifths, less the evidence there",
    "position.excess_start": "The same, in the first fifth",
    "position.excess_end": "The same, in the last fifth",
    "position.outer_attention": "Attention in the outer fifths; flat is 0.40",
    "position.outer_evidence": "Evidence in the outer fifths",
    "stability.correlation": "Correlation with its own rerun",
    "stability.tau": "Ranks like its own rerun",
    "ranking.map": "Mean average precision",
    "ranking.mrr": "Mean reciprocal rank of the first right answer",
    "ranking.top_1": "The first answer is right",
    "calibration.ece": "Expected calibration error",
    "calibration.brier": "Brier score",
    "calibration.auroc": "Area under the ROC curve",
}
_ANSWERED = {
    "error_rate": "Wrong, of the cases answered",
    "false_negatives": "Missed, of all the positive cases",
    "recall": "Found, of the positive cases answered",
}
MEANINGS |= {f"abstention.{name}": meaning for name, meaning in _ANSWERED.items()} | {
    f"abstention.{name}_at_{percent}{ending}": f"{meaning}, abstaining on {percent}% by {rule}"
    for name, meaning in _ANSWERED.items()
    for percent in ABSTAINING
    for ending, rule in uncertainty.RULES.items()
}
_BY_PATH = {measure.path: measure for measure in MEASURES}
_COMPARED = {"erasure.win_hiding": "Wins on hiding", "erasure.win_keeping": "Wins on keeping"}
_COMPARED |= {"permutation.moved": "Acts through its weights"}


def bounds_of(row: Row, score_output: bool) -> tuple[float, float] | None:
    measure = _BY_PATH.get(path_of(row))
    return None if measure is None or (measure.in_output_units and score_output) else measure.bounds


def deciding(report: Report) -> list[Row]:
    return [row for row in _rows(report) if row["required"]]


def comparison(report: Report) -> dict[str, Any]:
    """The measures that gate by default, for every method."""
    rows = {(row["method"], path_of(row)): row for row in _rows(report)}
    verdicts, required = method_verdicts(report), report.run["policy"]["require"]
    columns = [path for path in _COMPARED if any(row["n"] for (_, at), row in rows.items() if at == path)]
    methods = dict.fromkeys([*by_gain(report.summary.to_pylist()), *verdicts])
    lines = []
    for method in sorted(methods, key=lambda method: method == CONTROL):
        gain = rows.get((method, "erasure.gain"))
        lines.append(
            {
                "method": method,
                "required": method in required,
                "cells": [rows.get((method, path)) for path in columns],
                "gain": gain and gain["value"],
                "skipped": gain["reason"] if gain and gain["verdict"] == "skipped" else None,
                "verdict": "control" if method == CONTROL and method not in required else verdicts[method],
            }
        )
    return {"columns": [_COMPARED[path] for path in columns], "lines": lines}


def by_check(report: Report) -> list[dict[str, Any]]:
    grouped: dict[str, list[Row]] = defaultdict(list)
    for row in _rows(report):
        grouped[row["check"]].append(row)
    return [
        {
            "name": check,
            "question": in_terms_of(report, QUESTIONS.get(check, "")),
            "rows": [row for row in rows if row["verdict"] != "skipped"],
            "skipped": {row["method"]: row["reason"] for row in rows if row["verdict"] == "skipped"},
        }
        for check, rows in grouped.items()
    ]


def _rows(report: Report) -> list[Row]:
    score_output = report.run["design"]["score_output"]
    return [
        row
        | {"meaning": in_terms_of(report, MEANINGS.get(path_of(row), "")), "bar": _bar(row, score_output)}
        | {"needs": "" if row["threshold"] is None else rule(row)}
        for row in report.summary.to_pylist()
    ]


def _bar(row: Row, score_output: bool) -> dict[str, float | None] | None:
    """Places along the measure's whole range, in percent."""
    bounds = bounds_of(row, score_output)
    if bounds is None or row["value"] is None:
        return None
    least, most = bounds
    return {
        name: None if row[name] is None else min(100.0, max(0.0, 100 * (row[name] - least) / (most - least)))
        for name in ("value", "low", "high", "threshold")
    }
