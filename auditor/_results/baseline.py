"""The last release's report, and whether this audit is comparable with it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow.compute as pc

from auditor._config.definitions import UNNAMED, Measure, MethodInfo
from auditor._config.settings import EXPLAINED, Settings, flag
from auditor._data import Dataset
from auditor._data.sampling import Page
from auditor._results.judge import MIN_BASELINE, MIN_PAIRED, MIN_REACTING
from auditor._results.results import Results
from auditor._results.run import BaselineFacts
from auditor._util.causes import Cause
from auditor._util.errors import AuditError

COMPARED = ("win_rate", "gain", "reacts")  # of erasure
_FINGERPRINTED = 4096  # part of the stored format
_SERVING = ("cutoff", "only_class", "top", "stride", "units")
_REMAKE = "audit the last release again"
_UNMEASURED = Cause("baseline-unmeasured", "the baseline did not measure it", "user")
_OTHER_VERSION = Cause(
    "baseline-version", "the baseline has version {before} of {name}, and this is version {now}", "user"
)
_OTHER_SOURCE = Cause(
    "baseline-source", "{name} is the auditor's own method in one audit, and supplied heatmaps in the other", "user"
)
_TOO_FEW = Cause("baseline-too-few", "the baseline measured it on {count} examples, and {needed} are needed", "user")
_TOO_FEW_REACT = Cause(
    "baseline-too-few-react",
    "{count} of the baseline's examples react to erasure or cite a source, and {needed} are needed",
)


@dataclass(frozen=True)
class Baseline:
    name: str
    results: Results
    keys: Mapping[int, str]  # of the examples that it audited, by their rows then
    lost: frozenset[str] = frozenset()  # those keys that the data no longer has
    data_change: str | None = None  # a sentence

    @classmethod
    def of(cls, name: str, results: Results) -> "Baseline":
        examples = results.examples.filter(pc.field("skipped").is_null())
        if len(examples) < MIN_BASELINE:
            raise AuditError(
                f"The baseline {name} has {len(examples)} examples, and a comparison needs at least {MIN_BASELINE}. "
                "Audit the last release again, with --examples 512."
            )
        return cls(name, results, dict(zip(examples["row"].to_pylist(), examples["key"].to_pylist(), strict=True)))

    @property
    def facts(self) -> BaselineFacts:
        run = self.results.info
        return BaselineFacts(
            report=self.name,
            model=run.model.name,
            model_sha256=run.model.sha256,
            time=run.time,
            examples=len(self.keys),
            accuracy=run.sample.accuracy,
            figures={
                method: {name: self.mean(f"erasure.{name}", method) for name in COMPARED}
                for method in run.design.methods
            },
        )

    @property
    def shared(self) -> set[str]:
        return set(self.keys.values()) - self.lost

    def mean(self, path: str, method: str) -> float | None:
        return result.value if (result := self.results.judged.get(path, method)) else None

    def has(self, measure: Measure) -> bool:
        """In the same version."""
        own = self.results.definitions.measures.get(measure.path)
        return own is not None and own.version == measure.version

    def values(self, measure: Measure, method: str) -> dict[str, float | None]:
        """By the record's key."""
        return {self.keys[row]: value for row, value in self.results.values(measure.path, method).items()}

    def unmet(self, measures: Sequence[Measure], method: MethodInfo) -> Cause | None:
        """Why this method's values cannot be compared with those of a new audit. The first measure needs reactions."""
        first, definitions = measures[0], self.results.definitions
        if not (values := self.values(first, method.name)):
            return _UNMEASURED
        if method.name != UNNAMED and definitions.method(method.name).supplied != method.supplied:
            return _OTHER_SOURCE.of(name=method.name)
        if (before := definitions.method(method.name).version) != method.version:
            return _OTHER_VERSION.of(name=method.name, before=before, now=method.version)
        if not any(map(self.has, measures)):
            return _OTHER_VERSION.of(name=first.path, before=definitions.measure(first.path).version, now=first.version)
        if len(values) < MIN_BASELINE:
            return _TOO_FEW.of(count=len(values), needed=MIN_BASELINE)
        if (reacting := sum(value is not None for value in values.values())) < MIN_REACTING:
            return _TOO_FEW_REACT.of(count=reacting, needed=MIN_REACTING)
        return None

    @property
    def explained(self) -> str:
        """Which text of a pair has its heatmaps."""
        segments = self.results.attributions["segment"].unique().to_pylist()
        return self.results.info.used.explained or (EXPLAINED[segments[0]] if len(segments) == 1 else "both")

    @property
    def has_side_sample(self) -> bool:
        """Whether it measured some methods on fewer examples than the required ones."""
        counts = self.results.measurements.group_by("method").aggregate([("row", "count_distinct")])
        return any(count < len(self.keys) for count in counts["row_count_distinct"].to_pylist())


def inputs_fingerprint(first_page: Page) -> str:
    """Of the texts as they are drawn, so the same for any order and any format of the file."""
    keys = first_page.keys[:_FINGERPRINTED]
    return hashlib.sha256(" ".join([str(first_page.total - first_page.total_blank), *keys]).encode()).hexdigest()


def on_this_data(baseline: Baseline, settings: Settings, dataset: Dataset, first_page: Page) -> Baseline:
    """With what has changed in the data. Refuses what can be refused before the model is loaded."""
    run, audited = baseline.results.info, len(baseline.keys)
    before = run.data
    _refuse(baseline, _differences({"--seed": (run.settings.seed, settings.seed)}))
    if isinstance(settings.examples, int) and settings.examples < audited:
        raise AuditError(
            f"--examples {settings.examples} is fewer than the {audited} of the baseline {baseline.name}, "
            "whose own examples are audited. Leave --examples out."
        )
    if before.fingerprint == inputs_fingerprint(first_page):
        return baseline
    if before.sha256 == dataset.sha256:
        fields = {"--text-field": (before.fields.get("text"), dataset.fields.text)}
        _refuse(baseline, _differences(fields | {"--pair-field": (before.fields.get("pair"), dataset.fields.pair)}))
    wanted = set(baseline.keys.values())
    shared = {record.key for record in dataset.records() if record.key in wanted}
    if len(shared) < MIN_PAIRED:
        raise AuditError(
            f"The baseline {baseline.name} was made from other data: only {len(shared):,} of its {audited:,} examples "
            f"are among the {first_page.total:,} records of {dataset.name}, and {MIN_PAIRED} are needed. "
            f"Use the baseline's data ({before.name}), or {_REMAKE} on this data."
        )
    change = (
        f"The data has changed since the baseline, from {run.sample.records:,} records to {first_page.total:,}. "
        f"The two releases are compared on the {len(shared):,} of its {audited:,} examples that remain."
    )
    return replace(baseline, lost=frozenset(wanted - shared), data_change=change)


def check_same_reading(
    baseline: Baseline, settings: Settings, task: str, hide: str, limit: int | None, cuts: bool, segment: int | None
) -> None:
    """Compares what was used rather than what was typed, since two models can have different defaults."""
    run = baseline.results.info
    compared: dict[str, tuple[Any, Any]] = {
        "--task": (run.model.task, task),
        "--hide": (run.used.hide, hide),
    }
    compared |= {flag(name): (getattr(run.settings, name), getattr(settings, name)) for name in _SERVING}
    if segment is not None or run.used.explained:
        compared["--explain"] = baseline.explained, "both" if segment is None else EXPLAINED[segment]
    if cuts or run.sample.truncated or run.settings.max_length != settings.max_length:
        compared["--max-length"] = (run.sample.max_length, limit)
    _refuse(baseline, _differences(compared))


def _differences(compared: Mapping[str, tuple[Any, Any]]) -> list[str]:
    def said(value: Any) -> str:
        return "not used" if value is None else ",".join(value) if isinstance(value, tuple) else str(value)

    return [
        f"{option} was {said(before)} and is now {said(now)}"
        for option, (before, now) in compared.items()
        if before != now
    ]


def _refuse(baseline: Baseline, differences: list[str]) -> None:
    if differences:
        raise AuditError(
            f"The baseline {baseline.name} was made with other settings: {'; '.join(differences)}. "
            f"Use the baseline's settings, or {_REMAKE} with these."
        )
