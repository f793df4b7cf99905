"""What was audited, and the limits to state beside the result."""

from collections import defaultdict

from auditor._judge import by_gain, rows_if_required
from auditor._policy import Policy
from auditor._render.rows import listed
from auditor._report import Report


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
    facts.append(("Data", f"{data['name']} ({data['format']}; {columns})"))
    hiding = {"delete": "deleting", "mask": "masking"}[run["used"]["hide"]]
    facts.append(("Examples", f"{sample['audited']:,} of {sample['records']:,} records; words hidden by {hiding}"))
    among = "" if sample["screened"] >= sample["records"] else f" (among {sample['screened']:,} records looked at)"
    skipped = "; ".join(f"{count:,}: {reason}" for reason, count in sample["skipped"].items())
    facts.append(("Skipped", (skipped or "none") + among))
    cut = f"{sample['truncated']:,} audited, of {sample['too_long']:,} over {sample['max_length']} tokens"
    facts.append(("Truncated", cut + among if sample["too_long"] else "none"))
    if sample["copies"]:
        facts.append(("Copies", f"{sample['copies']:,} left out, as repeats of other records{among}"))
    if model["labels"] and sample["predicted"]:
        facts.append(("Predicted", _classes_covered(sample["predicted"], len(model["labels"]))))
    if sample["accuracy"] is not None:
        facts.append(("Accuracy", f"{sample['accuracy']:.0%} on {sample['labelled']:,} labelled examples"))
    if run["settings"]["no_text"]:
        facts.append(("Text", "left out, by --no-text"))
    return facts


def _classes_covered(predicted: dict[str, int], classes: int) -> str:
    common = sorted(predicted.items(), key=lambda item: (-item[1], item[0]))
    shown = ", ".join(f"{name} {count}" for name, count in common[:5]) + (", ..." if len(common) > 5 else "")
    return f"{len(predicted)} of {classes} classes ({shown})"


def _cannot_pass(report: Report) -> list[str]:
    """Why methods with good figures are shown as inconclusive."""
    policy, summary = Policy.from_json(report.run["policy"]), report.summary.to_pylist()
    methods: dict[str, list[str]] = defaultdict(list)
    for method in by_gain(summary):
        skipped = [row for row in rows_if_required(summary, method, policy) if row["verdict"] == "skipped"]
        if skipped and method not in policy.require:
            methods[f"{skipped[0]['check']} did not run ({skipped[0]['reason']})"].append(method)
    return [f"{listed(names)} cannot pass here: {why}." for why, names in methods.items()]


def limits(report: Report) -> list[str]:
    """What to keep in mind beside the figures."""
    notes = list(report.run["notes"])
    for row in report.summary.to_pylist():
        if row["measure"] == "missed" and row["value"]:
            missed = round(row["value"] * row["n"])
            notes.append(f"integrated-gradients missed its sum by over 5% on {missed} of {row['n']} examples.")
    if not report.run["sample"]["audited"]:
        return notes
    notes += _cannot_pass(report)
    if flattered := [method for method in ("loo", "shap") if method in report.run["design"]["methods"]]:
        notes.append(f"Erasure flatters {listed(flattered)}, by hiding words in the same way.")
    if report.run["model"]["task"] not in ("tokens", "span"):
        notes.append("Another --hide can give another verdict.")
    return notes
