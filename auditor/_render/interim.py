"""Untyped rows over the typed results, until the sections replace them."""

import json
from importlib import resources
from typing import Any

from pydantic import TypeAdapter

from auditor._config.definitions import MODEL as MODEL
from auditor._config.definitions import Definitions
from auditor._results.judge import MIN_REACTING as MIN_REACTING

Row = dict[str, Any]
_D = TypeAdapter(Definitions).validate_python(json.loads((resources.files("auditor._results") / "format_1.json").read_bytes()))
CONTROL, REGRESSION, ABSTAINING, BY_MARGIN, LEAST_STABILITY = "random", "regression", (10, 20, 30), "_by_margin", 0.5
WHOLE_DATA_CHECKS = tuple(check.name for check in _D.checks if check.whole_data)
MEASURES, measure_at, concerns = tuple(_D.measures.values()), _D.measure, _D.concerns
STRADDLES = "the interval includes the threshold"


def by_gain(summary):
    gains = {r["method"]: r["value"] for r in summary if r["measure"] == "gain" and r["value"] is not None and r["method"] != CONTROL}
    return sorted(gains, key=lambda method: -gains[method])


def verdict_of(rows):
    verdicts = {row["verdict"] for row in rows}
    return "fail" if "fail" in verdicts else "pass" if verdicts == {"pass"} else "inconclusive"


def examples_to_decide(row, examples):
    from types import SimpleNamespace

    from auditor._results import judge

    return judge.examples_to_decide(SimpleNamespace(**row), examples)


def public_notes(report):
    private = report.info.data.private_notes
    notes = [note for note in report.info.notes if note not in private]
    withheld = f"The notes on the data ({len(private)}) are withheld, since they may quote it. They are in run.json."
    return [*notes, withheld] if private else notes
