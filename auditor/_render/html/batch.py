"""The measures of many checkpoints, side by side."""

import os
from collections import Counter
from typing import Any

from auditor._render.findings import headline
from auditor._render.html import charts, measures
from auditor._render.rows import NamedReports, path_of
from auditor._render.series import GRAVEST_FIRST
from auditor._report.report import Report
from auditor._render.interim import Row

_CHARTED = (
    *("erasure.win_hiding", "erasure.win_keeping", "permutation.moved", "erasure.gain"),
    *("agreement.tau_gradient", "agreement.tau_loo", "adversarial.jsd"),
)


def overview(entries: NamedReports) -> dict[str, Any]:
    checkpoints = [_checkpoint(name, result) for name, result in entries]
    counts = Counter(checkpoint["verdict"] for checkpoint in checkpoints)
    return {
        "checkpoints": checkpoints,
        "counts": {name: counts[name] for name in GRAVEST_FIRST if counts[name]},
        "verdict": next((name for name in GRAVEST_FIRST if counts[name]), "inconclusive"),
        "charts": _charts(checkpoints),
    }


def _checkpoint(name: str, result: Report | str) -> dict[str, Any]:
    if isinstance(result, str):
        return {"name": name, "verdict": "error", "error": result, "measured": {}, "deciding": []}
    return {
        "name": name,
        "verdict": result.verdict,
        "said": headline(result),
        "deciding": measures.deciding(result),
        "sample": result.run["sample"],
        "measured": {(row["method"], path_of(row)): row for row in result.summary.to_pylist() if row["n"]},
    }


def _charts(checkpoints: list[dict[str, Any]]) -> dict[str, list[charts.Chart]]:
    summaries = [checkpoint["measured"] for checkpoint in checkpoints]
    deciding = [row for checkpoint in checkpoints for row in checkpoint["deciding"]]
    required, gating = [row["method"] for row in deciding], [path_of(row) for row in deciding]
    names = _short_names([checkpoint["name"] for checkpoint in checkpoints])
    found: dict[str, list[charts.Chart]] = {}
    for method in dict.fromkeys([*required, *(method for summary in summaries for method, _ in summary)]):
        for path in dict.fromkeys([*_CHARTED, *gating]):
            rows = [summary.get((method, path)) for summary in summaries]
            if taken := [row for row in rows if row]:
                title = f"{method}: {taken[0]['measure']}"
                lines = list(zip(names, rows, strict=True))
                chart = charts.intervals(title, lines, _limits(taken), measures.MEANINGS.get(path, path))
                found.setdefault(method, []).append(chart)
    return found


def _limits(rows: list[Row]) -> tuple[float, float]:
    bounds = measures.bounds_of(rows[0], score_output=True)
    shown = [row[name] for row in rows for name in ("value", "low", "high", "threshold") if row[name] is not None]
    return bounds or charts.covering(shown)


def _short_names(names: list[str]) -> list[str]:
    """Without the folders, and the file's name, that all of them share."""
    parts = [name.replace(os.sep, "/").split("/") for name in names]
    for end in (0, -1):
        while parts and all(len(own) > 1 and own[end] == parts[0][end] for own in parts):
            parts = [own[1:] if end == 0 else own[:-1] for own in parts]
    return ["/".join(own) for own in parts]
