"""The report for a program."""

import json

from auditor._render.findings import headline
from auditor._report import Report


def as_json(report: Report) -> str:
    said = headline(report)
    content = {
        "verdict": report.verdict,
        "reason": " ".join(said.reasons),
        "warnings": said.warnings,
        "notes": report.run["notes"],
        "sample": report.run["sample"],
        "summary": report.summary.to_pylist(),
    }
    return json.dumps(content, indent=2, allow_nan=False)
