"""The one place that knows the earlier formats of a report. It lifts their run.json to the present one."""

import json
from importlib import resources
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

Stored = dict[str, Any]

# Format 1 has sentences in the place of causes. These parts of them tell those that are acted on.
_CODES = {
    "the interval includes the threshold": "straddles",
    "the policy's min_examples is": "too-few-examples",
    "raise --samples": "under-floor",
}
_WORDS = {"kind": "text", "unit": "word", "units": "words", "inputs": "texts", "positions": "tokens"}
_CELLS = {"kind": "series", "unit": "cell", "units": "cells", "inputs": "series", "positions": "steps"}


def lifted(run: Stored, summary: pa.Table, attributions: pa.Table) -> Stored:
    return _from_format_1(run, summary, attributions) if run["format_version"] == 1 else run


def _from_format_1(run: Stored, summary: pa.Table, attributions: pa.Table) -> Stored:
    facts = run.get("survey", {})
    return run | {
        "data": {"private_notes": run["data"]["notes"]} | run["data"],  # its notes on the data quote cells
        "terms": _terms(run["model"], run["used"]["hide"]),
        "definitions": _definitions(attributions),
        "plugins": {},
        "design": _design(run["design"]),
        "causes": _causes(summary),
        "ranking": facts if "questions" in facts else None,
        "abstention": facts if "positive" in facts else None,
    }


def _terms(model: Stored, hide: str) -> Stored:
    is_series, task = "variables" in model, model["task"]
    in_text = "deleting" if hide == "delete" else "masking"
    return {
        "nouns": _CELLS if is_series else _WORDS,
        "hidden_by": "putting the training mean in their place" if is_series else in_text,
        "has_other_hiding": not is_series and task not in ("tokens", "span"),
        "predicts_class": task not in ("score", "span"),
        "predicts_text": task == "span",
    }


def _definitions(attributions: pa.Table) -> Stored:
    """The frozen table. Supplied heatmaps, and a series' contributions, are signed if a score is negative."""
    definitions: Stored = json.loads((resources.files(__package__) / "format_1.json").read_bytes())
    negative = attributions.select(["method", "score"]).filter(pc.field("score") < 0)["method"].unique().to_pylist()
    for method in definitions["methods"]:
        method["signed"] = method.get("signed", False) or method["name"] in negative
    return definitions


def _design(design: Stored) -> Stored:
    untrained = design.get("cannot_pass")
    return design | {
        "rounds": design["looks"],
        "skipped": {
            check: {method: {"code": "stated", "wording": why} for method, why in reasons.items()}
            for check, reasons in design["skipped"].items()
        },
        "doubts": [{"cause": {"code": "near-chance", "wording": untrained}, "of_weakness": True}] if untrained else [],
        "estimates": design.get("estimates", []),
    }


def _causes(summary: pa.Table) -> Stored:
    codes: Stored = {}
    for row in summary.filter(pc.field("verdict") == "inconclusive").to_pylist():
        if code := next((code for words, code in _CODES.items() if words in row["reason"]), None):
            codes.setdefault(row["method"], {})[f"{row['check']}.{row['measure']}"] = code
    return codes
