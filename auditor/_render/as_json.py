"""The report for a program."""

import json

from auditor._render.findings import headline
from auditor._render.provenance import hashes
from auditor._report.report import Report
from auditor._render.interim import public_notes


def as_json(report: Report) -> str:
    said = headline(report)
    content = {
        "verdict": report.verdict,
        "exit_code": report.exit_code,
        "reason": " ".join(said.reasons),
        "warnings": said.warnings,
        "notes": public_notes(report),
        "time": report.run["time"],
        "judged_again": report.run.get("judged_again"),
        "model": report.run["model"]["name"],
        "data": report.run["data"]["name"],
        "sha256": hashes(report),
        "hub_revision": report.run["model"]["hub_revision"],
        "versions": report.run["versions"],
        "settings": report.run["settings"],
        "policy": report.run["policy"],
        "baseline": report.run["baseline"],
        "heads": report.run.get("heads"),
        "sample": report.run["sample"],
        "summary": report.summary.to_pylist(),
    }
    return json.dumps(content, indent=2, allow_nan=False)
