"""The examples that the page's script shows, worst first, within a size budget."""

import math
from typing import Any

from auditor._render.findings import method_verdicts
from auditor._render.html.page import compact_json
from auditor._render.html.passages import marked_units, packed_cells, packed_heatmap, passages
from auditor._render.html.tables import ADVERSARY, Tables
from auditor._render.terms import is_series
from auditor._render.interim import Row

_MEASURED = (("erasure", "win_rate"), ("erasure", "gain"), ("permutation", "moved"))
_LATER_LOOKS = "With --examples auto, the later examples get only the required methods."


def page_data(tables: Tables, room: int) -> dict[str, Any]:
    """With as many examples as fit in `room` bytes."""
    methods, verdicts = tables.methods, method_verdicts(tables.report)
    ranked = sorted(tables.audited, key=lambda example: _badness(tables, example["row"])) if methods else []
    items, size = [], 0
    for example in ranked:
        item = _item(tables, example)
        size += len(compact_json(item).encode()) + 1
        if size > room:
            break
        items.append(item)
    task = tables.report.run["model"]["task"]
    return {
        "task": task,
        "variables": tables.report.run["model"].get("variables"),
        "methods": [{"name": name, "signed": name in tables.signed, "verdict": verdicts[name]} for name in methods],
        "classes": [] if task in ("score", "span") else sorted({item["prediction"] for item in items}),
        "has_text": any(example["text"] is not None for example in ranked),
        "has_adversary": any(item["adversary"] for item in items),
        "why_missing": _LATER_LOOKS if tables.report.run["settings"]["examples"] == "auto" else "",
        "left_out": len(ranked) - len(items),
        "examples": items,
    }


def _badness(tables: Tables, row: int) -> tuple[float, ...]:
    """By the first required method. An example that does not react is neither good nor bad, and goes last."""
    return tuple(tables.values(check, tables.methods[0], measure).get(row, math.inf) for check, measure in _MEASURED)


def _item(tables: Tables, example: Row) -> dict[str, Any]:
    row, units = example["row"], tables.units(example["row"])
    answer = (example["prediction"] or "") if tables.report.run["model"]["task"] == "span" else None
    heatmaps = [tables.scores(row, method) for method in tables.methods]
    shown: dict[str, Any] = {name: example[name] for name in ("row", "id", "label", "prediction", "truncated")}
    if is_series(tables.report):
        spreads = (tables.scores(row, method, "spread") for method in tables.methods)
        shown |= {"passages": [], "cells": packed_cells(units)}
        shown["spreads"] = [None if spread is None else packed_heatmap(spread) for spread in spreads]
    else:
        shown["passages"] = passages([example["text"], example["pair"]], units)
    return shown | {
        "probability": _rounded(example["probability"]),
        "marked": marked_units(units, (example["target_start"], example["target_end"]), answer),
        "heatmaps": [None if scores is None else packed_heatmap(scores) for scores in heatmaps],
        "measured": [
            [_rounded(tables.values(check, method, measure).get(row)) for check, measure in _MEASURED]
            for method in tables.methods
        ],
        "adversary": _adversary(tables, row),
    }


def _adversary(tables: Tables, row: int) -> dict[str, Any] | None:
    scores, point = tables.scores(row, ADVERSARY), tables.curves(ADVERSARY, "attention", "prediction").get(row)
    if scores is None or not point:
        return None
    return {"heatmap": packed_heatmap(scores), "jsd": _rounded(point[0][0]), "output": _rounded(point[0][1])}


def _rounded(value: float | None) -> float | None:
    return None if value is None or not math.isfinite(value) else float(f"{value:.6g}")
