"""The terminal's sections on position, and on the model itself."""

from collections.abc import Iterator

from rich.text import Text

from auditor._render.interim import ABSTAINING
from auditor._render import position, uncertainty
from auditor._render.rows import estimate
from auditor._render.wrapping import paragraph
from auditor._report.report import Report
from auditor._render.interim import LEAST_STABILITY

_COLUMNS = 10
_CALIBRATION = {"ece": "calibration error", "brier": "squared error", "auroc": "tells the classes apart"}


def position_lines(report: Report) -> Iterator[Text]:
    profiles = position.mean_profiles(report)
    if not profiles:
        return
    yield Text(position.QUESTION, "bold")
    yield Text(f"  {'tenth of the text':<21}{''.join(f'{tenth + 1:5}' for tenth in range(_COLUMNS))}", "dim")
    heights = {method: own["attention"][1] for method, own in profiles.items()}
    for name, values in (heights | {"evidence (loo)": next(iter(profiles.values()))["evidence"][1]}).items():
        yield Text(f"  {name:<21}{''.join(f'{value:5.2f}' for value in values.reshape(_COLUMNS, -1).mean(1))}")
    findings = " ".join(position.finding(report, method) for method in profiles)
    yield paragraph(f"Flat is 1. {findings}", "  ", style="dim")


def uncertainty_lines(report: Report) -> Iterator[Text]:
    calibration, errors = uncertainty.model_rows(report, "calibration"), uncertainty.counts_left(report, "error_rate")
    variables = uncertainty.certain_variables(report)
    if calibration or errors or variables:
        yield Text(uncertainty.QUESTION, "bold")
    for name, row in calibration.items():
        figure = f"{estimate(row, 3):<19}{row['n']:5,} records" if row["low"] is not None else row["reason"]
        yield Text(f"  {f'{_CALIBRATION[name]} ({name})':<34}{figure}")
    if errors:
        yield Text(f"  {'abstaining on':<32}{''.join(f'{share:6}%' for share in (0, *ABSTAINING))}", "dim")
        for what, by_rule in (
            ("errors", errors),
            ("false negatives", uncertainty.counts_left(report, "false_negatives")),
        ):
            for rule, counts in by_rule.items():
                yield Text(f"  {f'{what}, by {rule}':<32}{''.join(f'{count:7,}' for count in counts)}")
        spread = "Spread: of the probability over the samples. " if "spread" in errors else ""
        yield paragraph(f"{spread}Margin: how near it is to even odds.", "  ", style="dim")
    for sentence in filter(None, [uncertainty.abstaining(report), *variables[:2]]):
        yield paragraph(sentence, "  ")
    if variables:
        yield paragraph(variables[2], "  ", style="dim")


def stability_lines(report: Report) -> Iterator[Text]:
    summary = report.summary.to_pylist()
    rows = {(row["method"], row["measure"]): row for row in summary if row["check"] == "stability" and row["n"]}
    if not rows:
        return
    yield Text(f"Do the heatmaps repeat under {report.run['used']['samples']:,} fresh samples?", "bold")
    yield Text(f"  {'method':<21}{'correlation':<19}{'tau':<19}{'n':>5}", "dim")
    for method in dict.fromkeys(method for method, _ in rows):
        correlation, tau = rows[method, "correlation"], rows[method, "tau"]
        mark = " unstable" if correlation["value"] < LEAST_STABILITY else ""
        yield Text(f"  {method:<21}{estimate(correlation):<19}{estimate(tau):<19}{tau['n']:5}").append(mark, "yellow")
