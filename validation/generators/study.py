"""Audits each planted generator's citations, and the heatmaps of those that copy."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any

import auditor
from auditor._results.methods import method_verdicts
from validation.auditing import generator
from validation.generators.planted import KINDS, planted
from validation.studies import VERDICTS, Results

RECORDS = 96
_HEATMAPS = {"loo": "pass", "shap": "pass", "context-cite": "pass", "random": "fail"}


def planted_generators(results: Results, seeds: Sequence[int]) -> None:
    found: dict[tuple[str, str, str], Counter[str]] = {}
    for kind in KINDS:
        print(f"Auditing a generator: {kind.name}", file=sys.stderr)
        for seed in seeds:
            model, records = planted(kind, generator(kind.name, seed), RECORDS)
            report = auditor.audit(model, records, require="citations", seed=seed, device="cpu")
            found.setdefault((kind.name, "citations", kind.verdict), Counter())[report.verdict] += 1
            if kind is KINDS[0]:
                options: dict[str, Any] = {
                    "require": list(_HEATMAPS),
                    "methods": ["loo"],
                    "checks": ["erasure"],
                    "examples": 64,
                }
                verdicts = method_verdicts(auditor.audit(model, records, seed=seed, device="cpu", **options))
                for method, right in _HEATMAPS.items():
                    found.setdefault((kind.name, method, right), Counter())[verdicts[method]] += 1
    rows = [[*key, *(counts[verdict] for verdict in VERDICTS)] for key, counts in found.items()]
    results.table("Planted generators", ["Generator", "Method", "Right verdict", *VERDICTS], rows)
    wrong = sum(counts["fail" if right == "pass" else "pass"] for (*_, right), counts in found.items())
    results.targets["No planted generator gets a wrong verdict"] = not wrong
