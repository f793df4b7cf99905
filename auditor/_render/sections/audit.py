"""All that there is to say of one audit. Each part is worked out once, when a format first asks for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from auditor._render.sections import invariance
from auditor._render.sections.attention import attention_section, spread_section
from auditor._render.sections.blocks import Fact, Section
from auditor._render.sections.classes import Classes, by_class
from auditor._render.sections.commands import Commands
from auditor._render.sections.costs import costs_section
from auditor._render.sections.drawing import Drawing, drawing
from auditor._render.sections.erasure import erasure_section
from auditor._render.sections.examples import Examples
from auditor._render.sections.facts import audited_facts
from auditor._render.sections.glance import Glance
from auditor._render.sections.headline import Headline, headline
from auditor._render.sections.heads import heads_section
from auditor._render.sections.heatmap_checks import plausibility_section, regression_section, stability_section
from auditor._render.sections.measures import (
    CheckResults,
    Described,
    by_check,
    described,
    further_rules,
    generic_section,
)
from auditor._render.sections.methods import Comparison, comparison, methods_section
from auditor._render.sections.notes import limits, public_notes
from auditor._render.sections.position import position_section
from auditor._render.sections.provenance import hashes, provenance
from auditor._render.sections.slices import slices_section
from auditor._render.sections.uncertainty import uncertainty_section
from auditor._render.sections.witnesses import witnesses
from auditor._results.attributions import Attributions
from auditor._results.folder import DEFAULT_FOLDER
from auditor._results.methods import method_verdicts
from auditor._results.results import Results
from auditor._results.summary import Verdict

_AS_STORED = ("time", "judged_again", "versions", "settings", "policy", "baseline", "heads", "sample", "costs")


@dataclass(frozen=True)
class Overview:
    """The part that a batch keeps of each audit. It holds no table, and no note that may quote the data."""

    model: str
    data: str
    audited: int
    time: str
    seconds: float
    only_warns: bool  # an inconclusive verdict does not block
    headline: Headline
    rows: list[Described]
    facts: list[Fact]  # with the provenance
    notes: list[str]
    hashes: dict[str, str]
    plugins: dict[str, str | None]
    to_see_witnesses: str  # a command
    stored: dict[str, Any]  # the parts of run.json that go to a program as they are

    @property
    def gating(self) -> list[Described]:
        return [row for row in self.rows if row.result.required]


@dataclass
class Account:
    results: Results
    folder: str | None = None  # where it is saved
    options: Sequence[str] = ()  # those of `auditor report` that a proposed command must repeat

    @cached_property
    def overview(self) -> Overview:
        info = self.results.info
        return Overview(
            model=info.model.name,
            data=info.data.name,
            audited=info.sample.audited,
            time=info.time,
            seconds=sum(stage.seconds for stage in info.stages.values()),
            only_warns=info.policy.inconclusive == "warn",
            headline=headline(self.results, self._verdicts, self.commands),
            rows=described(self.results),
            facts=[*self._audited, *provenance(info, hashes(info))],
            notes=[*public_notes(info), *self._limits],
            hashes=hashes(info),
            plugins=info.plugins,
            to_see_witnesses=" ".join(
                replace(self.commands, folder=self.folder or DEFAULT_FOLDER).report("--witnesses")
            ),
            stored={key: self.results.run.get(key) for key in _AS_STORED},
        )

    @property
    def commands(self) -> Commands:
        return Commands(self.results.info, self.folder, self.options)

    @cached_property
    def glance(self) -> Glance:
        return Glance(self.results, self.comparison)

    @cached_property
    def drawing(self) -> Drawing | None:
        unproven = list(dict.fromkeys(each.figures["method"] for each in self.overview.headline.witnesses))
        return drawing(self._heatmaps, self._verdicts, witnesses(self.results, unproven[:1], most=None))

    def short_facts(self, without: tuple[str, ...] = ()) -> list[Fact]:
        """With the hashes on one line, less those that are named."""
        shown = {name: value for name, value in self.overview.hashes.items() if name not in without}
        return [*self._audited, *provenance(self.results.info, shown, short=True)]

    @property
    def private_notes(self) -> list[str]:
        """All the notes, for a reader who may see the data."""
        return [*self.results.info.notes, *self._limits]

    @cached_property
    def comparison(self) -> Comparison:
        return comparison(self.results, self.overview.rows, self._verdicts)

    @cached_property
    def checks(self) -> list[CheckResults]:
        return by_check(self.results, self.overview.rows)

    @property
    def sections(self) -> list[Section]:
        """Those that have tables or sentences, in their order."""
        results = self.results
        sections = (
            self.methods,
            attention_section(results),
            self.slices if self._is_sliced or any(each.required for each in results.judged.of("slices")) else None,
            self.costs,
            self.position,
            stability_section(results),
            self.regression,
            self.heads,
            plausibility_section(results),
            self.uncertainty,
            *self.generic,
            further_rules(results),
        )
        return [section for section in sections if section]

    @cached_property
    def methods(self) -> Section | None:
        return methods_section(self.results, self.comparison)

    @cached_property
    def generic(self) -> list[Section]:
        return [self._generic(check) for check in self.checks if check.is_generic]

    @cached_property
    def asked_for(self) -> dict[str, Section]:
        """By check: those that were named in the options, and that decide nothing, so only a section shows them."""
        results, info = self.results, self.results.info
        own = dict.fromkeys(("agreement", "adversarial"), attention_section(results))
        own |= dict.fromkeys(("calibration", "abstention"), self.uncertainty)
        own |= {"position": self.position, "stability": stability_section(results)}
        own |= {"plausibility": plausibility_section(results)}
        own |= {check.name: generic_section(check) for check in self.checks if check.is_generic}
        named = (name for name in info.settings.checks or () if name not in info.policy.checks)
        found = {name: own.get(name) for name in named} | {"slices": self.slices if self._is_sliced else None}
        return {name: section for name, section in found.items() if section}

    @property
    def _is_sliced(self) -> bool:
        return bool(self.results.info.settings.slice_by or self.results.info.policy.slice_by)

    def _generic(self, check: CheckResults) -> Section:
        """A check that has a table of its own is shown by that."""
        own = invariance.invariance_section(self.results) if check.name == invariance.CHECK else None
        return own or generic_section(check)

    @cached_property
    def costs(self) -> Section | None:
        return costs_section(self.results, self.comparison)

    @cached_property
    def slices(self) -> Section | None:
        return slices_section(self.results)

    @cached_property
    def regression(self) -> Section | None:
        return regression_section(self.results)

    @cached_property
    def position(self) -> Section | None:
        return position_section(self.results)

    @cached_property
    def heads(self) -> Section | None:
        return heads_section(self.results)

    @cached_property
    def uncertainty(self) -> Section | None:
        return uncertainty_section(self.results)

    @cached_property
    def erasure(self) -> Section | None:
        return erasure_section(self.results, self._heatmaps.methods)

    @cached_property
    def spreads(self) -> Section | None:
        return spread_section(self.results, self._heatmaps.methods)

    @cached_property
    def classes(self) -> Classes:
        return by_class(self._heatmaps)

    @cached_property
    def examples(self) -> Examples:
        return Examples(self._heatmaps, self._verdicts)

    @cached_property
    def _verdicts(self) -> dict[str, Verdict]:
        return method_verdicts(self.results)

    @cached_property
    def _audited(self) -> list[Fact]:
        return list(audited_facts(self.results))

    @cached_property
    def _limits(self) -> list[str]:
        return list(limits(self.results))

    @cached_property
    def _heatmaps(self) -> Attributions:
        return Attributions(self.results)
