"""The last release's report, whether this audit is comparable with it, and the change on each example."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from auditor._config.definitions import MIN_PAIRED, REGRESSION, measures_of
from auditor._config.policy import Policy
from auditor._config.settings import Settings
from auditor._data import Dataset
from auditor._data.sampling import Page
from auditor._report.report import Report
from auditor._results.judge import MIN_REACTING, Row
from auditor._util.errors import AuditError

_FINGERPRINTED = 4096  # part of the stored format
_REMAKE = "audit the last release again"


@dataclass(frozen=True)
class Baseline:
    name: str
    run: Mapping[str, Any]
    keys: frozenset[str]  # of the examples that it audited
    win_rates: Mapping[str, Mapping[str, float | None]]  # method -> key -> None if it did not react

    @property
    def has_side_sample(self) -> bool:
        """Whether it measured some methods on fewer examples than the required ones."""
        return any(len(rates) < len(self.keys) for rates in self.win_rates.values())

    def as_json(self) -> dict[str, Any]:
        model = self.run["model"]
        return {"report": self.name, "model": model["name"], "model_sha256": model.get("sha256")} | {
            "time": self.run["time"],
            "examples": len(self.keys),
        }

    def unmet(self, method: str) -> str | None:
        rates = self.win_rates.get(method, {})
        if not rates:
            return "the baseline did not measure it"
        if len(rates) < MIN_PAIRED:
            return f"the baseline measured it on {len(rates)} examples, and {MIN_PAIRED} are needed"
        if (reacting := sum(rate is not None for rate in rates.values())) < MIN_REACTING:
            return f"{reacting} of the baseline's examples react to erasure, and {MIN_REACTING} are needed"
        return None

    def changes(self, measurements: Iterable[Row], keys: Mapping[int, str]) -> list[Row]:
        """Rows of the regression check, for those measurements that have a counterpart. `keys` is by row."""
        (measure,), changes = measures_of(REGRESSION), []
        compared = {method for method in self.win_rates if not self.unmet(method)}
        for row in measurements:
            if row["measure"] != "win_rate" or row["method"] not in compared:
                continue
            rates, key = self.win_rates[row["method"]], keys[row["row"]]
            if key in rates:
                before, now = rates[key], row["value"]
                value = None if before is None or now is None else now - before
                reason = row["reason"] or ("it has no win rate in the baseline" if before is None else None)
                changes.append(row | {"check": REGRESSION, "measure": measure.name, "value": value, "reason": reason})
        return changes


def load_baseline(name: str, policy: Policy) -> Baseline:
    """Refuses a baseline that could not support the policy."""
    report = Report.load(Path(name).expanduser())
    examples = report.examples.filter(pc.field("skipped").is_null())
    keys = dict(zip(examples["row"].to_pylist(), examples["key"].to_pylist(), strict=True))
    win_rates: dict[str, dict[str, float | None]] = defaultdict(dict)
    for row in report.measurements.filter(pc.field("measure") == "win_rate").to_pylist():
        win_rates[row["method"]][keys[row["row"]]] = row["value"]
    baseline = Baseline(name, report.run, frozenset(keys.values()), dict(win_rates))
    if len(keys) < MIN_PAIRED:
        raise AuditError(
            f"The baseline {name} has {len(keys)} examples, and a comparison needs at least {MIN_PAIRED}. "
            "Audit the last release again, with --examples 512."
        )
    for method in policy.require if REGRESSION in policy.checks else ():
        if reason := baseline.unmet(method):
            raise AuditError(
                f"{name} cannot serve as a baseline for {method}: {reason}. Audit the last release again, "
                f"with --require {method} --examples 512, or leave --baseline out."
            )
    return baseline


def inputs_fingerprint(first_page: Page) -> str:
    """Of the texts as they are drawn, so the same for any order and any format of the file."""
    keys = [record.key for record in first_page.records[:_FINGERPRINTED]]
    return hashlib.sha256(" ".join([str(first_page.total - first_page.total_blank), *keys]).encode()).hexdigest()


def check_same_draw(baseline: Baseline, settings: Settings, dataset: Dataset, first_page: Page) -> None:
    """What can be refused before the model is loaded."""
    before, audited = baseline.run["data"], len(baseline.keys)
    _refuse(baseline, _differences({"--seed": (baseline.run["settings"]["seed"], settings.seed)}))
    if isinstance(settings.examples, int) and settings.examples < audited:
        raise AuditError(
            f"--examples {settings.examples} is fewer than the {audited} of the baseline {baseline.name}, "
            "whose own examples are audited. Leave --examples out."
        )
    if before["fingerprint"] == inputs_fingerprint(first_page):
        return
    if before["sha256"] == dataset.sha256:
        fields = {"--text-field": (before["fields"]["text"], dataset.fields.text)}
        _refuse(baseline, _differences(fields | {"--pair-field": (before["fields"]["pair"], dataset.fields.pair)}))
    raise AuditError(
        f"The baseline {baseline.name} was made from other data: {baseline.run['sample']['records']:,} records of "
        f"{before['name']} (SHA-256 {before['sha256'][:12]}), against {first_page.total:,} of {dataset.name} "
        f"({dataset.sha256[:12]}), and their texts differ. Use the baseline's data, or {_REMAKE} on this data."
    )


def check_same_reading(baseline: Baseline, settings: Settings, task: str, hide: str, limit: int, cuts: bool) -> None:
    """Compares what was used rather than what was typed, since two models can have different defaults."""
    run = baseline.run
    compared: dict[str, tuple[Any, Any]] = {
        "--task": (run["model"]["task"], task),
        "--hide": (run["used"]["hide"], hide),
    }
    if cuts or run["sample"]["truncated"] or run["settings"]["max_length"] != settings.max_length:
        compared["--max-length"] = (run["sample"]["max_length"], limit)
    _refuse(baseline, _differences(compared))


def _differences(compared: Mapping[str, tuple[Any, Any]]) -> list[str]:
    return [
        f"{option} was {'not used' if before is None else before} and is now {'not used' if now is None else now}"
        for option, (before, now) in compared.items()
        if before != now
    ]


def _refuse(baseline: Baseline, differences: list[str]) -> None:
    if differences:
        raise AuditError(
            f"The baseline {baseline.name} was made with other settings: {'; '.join(differences)}. "
            f"Use the baseline's settings, or {_REMAKE} with these."
        )
