"""Where in a text the attention and the evidence lie, on average."""

import numpy as np
import pyarrow.compute as pc

from auditor._render.rows import estimate, listed
from auditor._report.report import Report

QUESTION = "Does attention lean to the ends where the evidence does not?"
Profile = tuple[np.ndarray, np.ndarray]  # places from 0 to 1, and heights


def mean_profiles(report: Report) -> dict[str, dict[str, Profile]]:
    """By method: that of its attention, and that of the evidence."""
    points = report.curves.filter(pc.field("check") == "position")
    means = points.group_by(["method", "series", "x"], use_threads=False).aggregate([("y", "mean")]).sort_by("x")
    found: dict[str, dict[str, Profile]] = {}
    for method in points["method"].unique().to_pylist():
        for series in ("attention", "evidence"):
            own = means.filter((pc.field("method") == method) & (pc.field("series") == series))
            found.setdefault(method, {})[series] = own["x"].to_numpy(), own["y_mean"].to_numpy()
    return found


def finding(report: Report, method: str) -> str:
    own = report.summary.filter((pc.field("check") == "position") & (pc.field("method") == method))
    rows = {row["measure"]: row for row in own.to_pylist()}
    places = {"excess_start": "the start", "excess_end": "the end"}
    leans = [place for name, place in places.items() if rows[name]["low"] > 0]
    if leans or rows["excess_bias"]["low"] > 0:
        opening = f"{method} leans to {listed(leans or ['the ends'])} more than the evidence does."
    else:
        opening = f"No lean of {method} is proven on {rows['excess_bias']['n']:,} examples."
    start, end = (estimate(rows[name] | {"low": None}) for name in places)
    return f"{opening} excess_bias is {estimate(rows['excess_bias'])}: {start} at the start and {end} at the end."
