"""What a reviewer needs in order to sign a report. Every format carries it."""

from collections.abc import Mapping

from auditor._render.sections.blocks import Fact
from auditor._results.run import Run

SHORT_HASH = 12


def hashes(info: Run) -> dict[str, str]:
    """The SHA-256 of the files that the verdict depends on."""
    found: dict[str, str | None] = {part or "model": value for part, value in info.model.hashes.items()}
    found |= {part or "data": value for part, value in info.data.hashes.items()}
    found |= {"policy": info.policy.sha256, "baseline": info.baseline.model_sha256 if info.baseline else None}
    return {name: value for name, value in found.items() if value}


def provenance(info: Run, shown: Mapping[str, str], short: bool = False) -> list[Fact]:
    """With the hashes in `shown`. `short` abbreviates them, and gives them one line."""
    facts = [Fact("Policy", _policy(info))]
    if changed := _changed_thresholds(info):
        facts.append(Fact("Thresholds", "; ".join(changed)))
    if baseline := info.baseline:
        facts.append(Fact("Baseline", f"{baseline.report}, of {baseline.model}, {_date(baseline.time)}"))
    if revision := info.model.hub_revision:
        facts.append(Fact("Revision", revision))
    if short:
        facts.append(Fact("SHA-256", ", ".join(f"{name}={value[:SHORT_HASH]}" for name, value in shown.items())))
    else:
        facts += [Fact(f"{name.capitalize()} SHA-256", value) for name, value in shown.items()]
    for name, value in info.plugins.items():
        facts.append(Fact("Plug-in", f"{name} (SHA-256 {value[:SHORT_HASH] if short else value})" if value else name))
    if info.used.precision != "float32":
        facts.append(Fact("Precision", f"{info.used.precision} for shap's random rows; float32 for all that judges"))
    facts.append(Fact("Versions", ", ".join(f"{name} {version}" for name, version in info.versions.items())))
    facts.append(Fact("Date", f"{_date(info.time)}; seed {info.settings.seed}"))
    if again := info.judged_again:
        facts.append(Fact("Rejudged", f"{_date(again.time)}, by auditor {again.auditor}"))
    return facts


def _changed_thresholds(info: Run) -> list[str]:
    return [
        f"{path} {given:g} ({'none by default' if default is None else f'default {default:.3g}'})"
        for path, given in info.policy.thresholds.items()
        if given != (default := info.definitions.measure(path).threshold)
    ]


def _date(time: str) -> str:
    return f"{time[:10]} {time[11:16]} UTC"


def _policy(info: Run) -> str:
    """Without the checks that are for one method alone, if that is not required."""
    policy = info.policy
    checks = [
        name for name in policy.checks if not (only := info.definitions.check(name).only) or {*only} & {*policy.require}
    ]
    rules = [f"gates on {', '.join(checks)}"]
    rules += [f"needs {policy.min_examples:,} examples"] if policy.min_examples else []
    rules += ["inconclusive only warns"] if policy.inconclusive == "warn" else []
    rules += ["accepts a weak model"] if policy.accept_weak_model else []
    return f"{policy.file or 'the default'}; {'; '.join(rules)}"
