"""What a study logs of an audit."""

from typing import Any

import auditor


def outcome(report: auditor.Report) -> dict[str, Any]:
    required = {row["measure"]: row["value"] for row in report.summary.to_pylist() if row["required"]}
    return {"verdict": str(report.verdict), "examples": report.run["sample"]["audited"], "required": required}
