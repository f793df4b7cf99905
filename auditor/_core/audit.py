"""An audit in progress: all that a check may use."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from auditor._config.definitions import Definitions
from auditor._config.policy import Policy
from auditor._config.settings import Settings
from auditor._core.findings import Findings
from auditor._core.meter import Meter
from auditor._core.model import Traits
from auditor._core.probe import Probe
from auditor._core.resampler import Resampler
from auditor._core.sample import Sample
from auditor._data import Dataset
from auditor._data.heatmaps import Supplied
from auditor._data.sampling import Page
from auditor._results.baseline import Baseline

T = TypeVar("T")


@dataclass(frozen=True)
class Sources:
    """What an audit reads besides the model."""

    dataset: Dataset
    heatmaps: Supplied
    baseline: Baseline | None
    first_page: Page
    later_pages: Iterator[Page]
    given: tuple[str, ...] = ()  # the columns that the model reads besides the text


@dataclass(frozen=True)
class Audit:
    settings: Settings
    policy: Policy
    definitions: Definitions
    sources: Sources
    sample: Sample
    probe: Probe
    meter: Meter
    resampler: Resampler | None  # if there is noise to draw
    findings: Findings = field(default_factory=Findings)
    _shared: dict[Callable[..., Any], Any] = field(default_factory=dict)

    @property
    def traits(self) -> Traits:
        return self.probe.traits

    def is_named(self, *checks: str) -> bool:
        """Whether the user asked for any of them, by --checks or in the policy."""
        return not {*(self.settings.checks or ()), *self.policy.checks}.isdisjoint(checks)

    def shared(self, compute: Callable[["Audit"], T]) -> T:
        """Work that several checks need, done once."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        return self._shared[compute]

    def forget(self, keep_rows: bool = False) -> None:
        self.probe.forget(keep_rows)
        if self.resampler:
            self.resampler.forget()
