"""A summary row as text, and the input that renderings of several reports take."""

from collections.abc import Iterable, Sequence

from auditor._render.interim import measure_at
from auditor._report.report import Report
from auditor._render.interim import Row

# A name with its report, or with the message of the error that prevented one. Read once, in order.
NamedReports = Iterable[tuple[str, Report | str]]


def listed(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def path_of(row: Row) -> str:
    return f"{row['check']}.{row['measure']}"


def estimate(row: Row | None, digits: int = 2) -> str:
    if row is None or row["value"] is None:
        return "-"
    interval = "" if row["low"] is None else f" [{row['low']:.2f},{row['high']:.2f}]"
    return f"{row['value']:.{digits}f}{interval}"


def rule(row: Row) -> str:
    """What the row must show to pass."""
    measure = measure_at(path_of(row))
    if measure.paired:
        return f"not proven below {row['threshold']:.3g}"
    return f"{'at least' if measure.higher_is_better else 'at most'} {row['threshold']:.3g}"


def required_rows(report: Report) -> list[Row]:
    return [row for row in report.summary.to_pylist() if row["required"]]
