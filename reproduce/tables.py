"""Markdown tables that also read well in a terminal, and the figures that go in them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from auditor import Report
from auditor._stats.intervals import student_interval


def table(caption: str, header: list[str], rows: list[list[str]]) -> str:
    if not rows:
        return ""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    padded = (" | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)) for line in lines)
    return f"{caption}\n\n" + "\n".join(f"| {line} |" for line in padded)


def joined(tables: Iterable[str]) -> str:
    return "\n\n".join(filter(None, tables)) + "\n"


def summary_row(report: Report, check: str, measure: str, method: str) -> dict[str, Any]:
    rows, wanted = report.summary.to_pylist(), (check, measure, method)
    return next((row for row in rows if (row["check"], row["measure"], row["method"]) == wanted), {})


def over_seeds(values: Iterable[float | None], digits: int = 3) -> str:
    """The mean, and half the width of its 95% t interval."""
    taken = np.array([value for value in values if value is not None])
    if not len(taken):
        return "-"
    interval = student_interval(taken)
    return f"{taken.mean():.{digits}f}" + (f" ±{interval[1] - taken.mean():.{digits}f}" if interval else "")


def measure_over_seeds(reports: Iterable[Report], path: str, method: str, digits: int = 3) -> str:
    check, _, measure = path.partition(".")
    return over_seeds((summary_row(report, check, measure, method).get("value") for report in reports), digits)


def verdicts(reports: Iterable[Report]) -> str:
    found = [report.verdict for report in reports]
    return ", ".join(f"{found.count(name)} {name}" for name in ("pass", "inconclusive", "fail") if name in found)
