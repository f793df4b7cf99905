"""What a reviewer needs in order to sign a report. Every rendering carries it."""

from typing import Any

from auditor._render.interim import measure_at
from auditor._report.report import Report

SHORT_HASH = 12


def provenance(report: Report, short: bool = False) -> list[tuple[str, str]]:
    """Labelled lines. `short` abbreviates the hashes, and gives them one line."""
    run = report.run
    lines = [("Policy", _policy(run["policy"]))]
    if changed := changed_thresholds(report):
        lines.append(("Thresholds", "; ".join(_threshold(path, **entry) for path, entry in changed.items())))
    if baseline := run["baseline"]:
        lines.append(("Baseline", f"{baseline['report']}, of {baseline['model']}, {date(baseline['time'])}"))
    if revision := run["model"]["hub_revision"]:
        lines.append(("Revision", revision))
    if short:
        lines.append(("SHA-256", ", ".join(f"{name}={value[:SHORT_HASH]}" for name, value in hashes(report).items())))
    else:
        lines += [(f"{name.capitalize()} SHA-256", value) for name, value in hashes(report).items()]
    lines.append(("Versions", ", ".join(f"{name} {version}" for name, version in run["versions"].items())))
    lines.append(("Date", f"{date(run['time'])}; seed {run['settings']['seed']}"))
    if again := run.get("judged_again"):
        lines.append(("Rejudged", f"{date(again['time'])}, by auditor {again['auditor']}"))
    return lines


def hashes(report: Report) -> dict[str, str]:
    """The SHA-256 of everything that the verdict depends on."""
    run = report.run
    found = {}
    for part in ("model", "data", "policy"):
        found[part] = run[part].get("sha256")
        found |= {key.removesuffix("_sha256"): value for key, value in run[part].items() if key.endswith("_sha256")}
    found["baseline"] = run["baseline"] and run["baseline"]["model_sha256"]
    return {name: value for name, value in found.items() if value}


def changed_thresholds(report: Report) -> dict[str, dict[str, Any]]:
    return {
        path: {"threshold": given, "default": measure_at(path).threshold}
        for path, given in report.run["policy"]["thresholds"].items()
        if given != measure_at(path).threshold
    }


def date(time: str) -> str:
    return f"{time[:10]} {time[11:16]} UTC"


def _threshold(path: str, threshold: float, default: float | None) -> str:
    return f"{path} {threshold:g} ({'none by default' if default is None else f'default {default:.3g}'})"


def _policy(policy: dict[str, Any]) -> str:
    rules = [f"gates on {', '.join(policy['checks'])}"]
    rules += [f"needs {policy['min_examples']:,} examples"] if policy["min_examples"] else []
    rules += ["inconclusive only warns"] if policy["inconclusive"] == "warn" else []
    rules += ["accepts a weak model"] if policy.get("accept_weak_model") else []
    return f"{policy['file'] or 'the default'}; {'; '.join(rules)}"
