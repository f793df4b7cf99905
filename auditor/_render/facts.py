"""What was audited, and the limits to state beside the result."""

from collections import defaultdict
from typing import Any

from auditor._render.interim import WHOLE_DATA_CHECKS
from auditor._config.policy import Policy
from auditor._render.rows import estimate, listed
from auditor._render.terms import in_terms_of, is_series
from auditor._render.uncertainty import model_rows
from auditor._report.report import Report
from auditor._render.interim import Row, by_gain
from auditor._render.interim import public_notes


def audited_facts(report: Report) -> list[tuple[str, str]]:
    """What was audited, as labelled lines."""
    run = report.run
    model, data, sample = run["model"], run["data"], run["sample"]
    columns = ", ".join(f"{role}: {name}" for role, name in data["fields"].items() if name is not None)
    facts = [
        (
            "Model",
            f"{model['name']} ({model['kind']}{'' if model['task'] == 'classes' else ', ' + model['task']})",
        )
    ]
    if "attention" in model:
        facts.append(("Attention", model["attention"]))
    hiding = f"words hidden by {'deleting' if run['used']['hide'] == 'delete' else 'masking'}"
    if is_series(report):
        columns = f"series of {len(model['variables'])} variables: {columns.removeprefix('text: ')}"
        hiding = "cells hidden by putting the training mean in their place"
    facts.append(("Data", f"{data['name']} ({data['format']}; {columns})"))
    facts.append(("Examples", f"{sample['audited']:,} of {sample['records']:,} records; {hiding}"))
    if samples := run["used"].get("samples"):
        dropout = "with dropout on, for calibration, abstention, stability and spreads"
        facts.append(("Samples", f"{samples:,}, {'for every prediction' if run['used']['stochastic'] else dropout}"))
    among = "" if sample["screened"] >= sample["records"] else f" (among {sample['screened']:,} records looked at)"
    skipped = "; ".join(f"{count:,}: {reason}" for reason, count in sample["skipped"].items())
    facts.append(("Skipped", (skipped or "none") + among))
    cut = f"{sample['truncated']:,} audited, of {sample['too_long']:,} over {sample['max_length']} tokens"
    facts.append(("Truncated", in_terms_of(report, cut) + among if sample["too_long"] else "none"))
    if sample["copies"]:
        facts.append(("Copies", f"{sample['copies']:,} left out, as repeats of other records{among}"))
    if model["labels"] and sample["predicted"]:
        facts.append(("Predicted", _classes_covered(sample["predicted"], len(model["labels"]))))
    if sample["accuracy"] is not None:
        facts.append(("Accuracy", f"{sample['accuracy']:.0%} on {sample['labelled']:,} labelled examples"))
    if ranking := model_rows(report, "ranking"):
        facts.append(("Ranking", _ranking(ranking, report.info.ranking.model_dump())))
    if run["settings"]["no_text"]:
        facts.append(("Text", "left out, by --no-text"))
    return facts


def _ranking(rows: dict[str, Row], survey: dict[str, Any]) -> str:
    questions = survey["questions"]
    return (
        f"MAP {estimate(rows['map'], 3)} (chance is {survey['chance_map']:.2f}), MRR {estimate(rows['mrr'], 3)}, "
        f"on {rows['map']['n']:,} questions. Of {questions['all']:,}, {questions['no_right']:,} have no right answer "
        f"and are left out; {questions['no_wrong']:,} have no wrong one and score 1"
    )


def _classes_covered(predicted: dict[str, int], classes: int) -> str:
    common = sorted(predicted.items(), key=lambda item: (-item[1], item[0]))
    shown = ", ".join(f"{name} {count}" for name, count in common[:5]) + (", ..." if len(common) > 5 else "")
    return f"{len(predicted)} of {classes} classes ({shown})"


def _cannot_pass(report: Report) -> list[str]:
    """Why methods with good figures are shown as inconclusive."""
    policy, summary = report.info.policy, report.summary.to_pylist()
    methods: dict[str, list[str]] = defaultdict(list)
    for method in by_gain(summary):
        skipped = [row for row in [r.as_row() for r in report.judge.results_if_required(report.judged, method)] if row["verdict"] == "skipped"]
        if skipped and method not in policy.require:
            methods[f"{skipped[0]['check']} did not run ({skipped[0]['reason']})"].append(method)
    return [f"{listed(names)} cannot pass here: {why}." for why, names in methods.items()]


def _asked_but_skipped(report: Report) -> list[str]:
    """For the checks that have no table in which to say so."""
    measured = {row["check"] for row in report.summary.to_pylist() if row["n"]}
    notes = []
    for check in report.run["settings"]["checks"] or ():
        reasons = list(report.info.design.skipped.get(check, {}).values())
        if reasons and check in WHOLE_DATA_CHECKS and check in measured:
            notes.append(f"{check} ran only in part: {reasons[0]}.")
        elif reasons and check in ("position", *WHOLE_DATA_CHECKS) and check not in measured:
            notes.append(f"{check} could not run: {reasons[0]}.")
    return notes


def limits(report: Report, private: bool = False) -> list[str]:
    """What to keep in mind beside the figures. `private` is for a rendering that may show the data."""
    notes = list(report.run["notes"]) if private else public_notes(report)
    for row in report.summary.to_pylist():
        if row["measure"] == "missed" and row["value"]:
            missed = round(row["value"] * row["n"])
            notes.append(f"integrated-gradients missed its sum by over 5% on {missed} of {row['n']} examples.")
    notes += _asked_but_skipped(report)
    if not report.run["sample"]["audited"]:
        return notes
    notes += _cannot_pass(report)
    if flattered := [method for method in ("loo", "shap") if method in report.run["design"]["methods"]]:
        notes.append(in_terms_of(report, f"Erasure flatters {listed(flattered)}, by hiding words in the same way."))
    if report.run["model"]["task"] not in ("tokens", "span") and not is_series(report):
        notes.append("Another --hide can give another verdict.")
    return notes
