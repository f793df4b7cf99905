"""The charts of position, calibration and abstention."""

from typing import Any

from auditor._render.interim import BY_MARGIN, MODEL
from auditor._render import position, uncertainty
from auditor._render.html import charts
from auditor._render.html.charts import Chart, Scale
from auditor._render.html.tables import Tables
from auditor._report.report import Report

_AGAINST_COVERAGE = {
    "error_rate": ("Errors against coverage", "Wrong, of those answered"),
    "false_negatives": ("False negatives against coverage", "Missed, of all positives"),
    "recall": ("Recall against coverage", "Found, of positives answered"),
}


def position_part(report: Report) -> dict[str, Any] | None:
    profiles = position.mean_profiles(report)
    if not profiles:
        return None
    heights = charts.covering([float(own[series][1].max()) for own in profiles.values() for series in own])
    across, up = Scale(0, 100, "Place in the text", "%"), Scale(*heights, "Weight (flat is 1)")
    drawn = []
    for method, own in profiles.items():
        lines = {name: list(zip(100 * own[series][0], own[series][1], strict=True)) for name, series in _names(method)}
        drawn.append(charts.lines(f"Position profile of {method}", lines, across, up, ("first", "second")))
    findings = [position.finding(report, method) for method in profiles]
    return {"question": position.QUESTION, "findings": findings, "charts": drawn}


def _names(method: str) -> list[tuple[str, str]]:
    return [(method, "attention"), ("evidence (leave-one-out)", "evidence")]


def uncertainty_part(tables: Tables) -> dict[str, Any] | None:
    report = tables.report
    drawn = [*_reliability(tables), *filter(None, (_coverage(tables, measure) for measure in _AGAINST_COVERAGE))]
    findings = [*filter(None, [uncertainty.abstaining(report)]), *uncertainty.certain_variables(report)]
    return {"question": uncertainty.QUESTION, "findings": findings, "charts": drawn} if drawn or findings else None


def _points(tables: Tables, check: str, series: str) -> list[tuple[float, float]]:
    return sorted(point for points in tables.curves(check, MODEL, series).values() for point in points)


def _reliability(tables: Tables) -> list[Chart]:
    if not (points := _points(tables, "calibration", "reliability")):
        return []
    ece, labels = uncertainty.model_rows(tables.report, "calibration")["ece"], tables.report.run["model"]["labels"]
    of = f"'{labels[1][:24]}'" if len(labels) == 2 else "the predicted class"
    lines = {"observed": points, "perfect": [(0.0, 0.0), (1.0, 1.0)]}
    scales = Scale(0, 1, f"Stated probability of {of}"), Scale(0, 1, "How often it was so")
    chart = charts.lines(f"Reliability diagram (ECE {ece['value']:.3f})", lines, *scales, ("first", "yardstick"))
    sizes = [size for _, size in _points(tables, "calibration", "records")]
    chart["series"][0] |= {"dots": True, "radii": [1.5 + 5 * (size / max(sizes)) ** 0.5 for size in sizes]}
    return [chart]


def _coverage(tables: Tables, measure: str) -> Chart | None:
    lines, styles = {}, []
    for ending, rule in uncertainty.RULES.items():
        if points := _points(tables, "abstention", measure + ending):
            lines[f"abstaining by {rule}"] = [(100 * x, 100 * y) for x, y in points]
            styles.append("second" if ending == BY_MARGIN else "first")
    if not lines:
        return None
    title, label = _AGAINST_COVERAGE[measure]
    up = Scale(*charts.covering([y for points in lines.values() for _, y in points], least_span=1), label, "%")
    return charts.lines(title, lines, Scale(0, 100, "Cases answered", "%"), up, styles)
