"""A model that has been loaded and verified once, and is then asked for heatmaps any number of times."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from heapq import nlargest
from operator import attrgetter
from time import perf_counter

from auditor._config.heatmap_names import named_files
from auditor._config.settings import Settings
from auditor._core.audit import Audit, Sources
from auditor._core.example import Example
from auditor._core.input_kind import InputKind
from auditor._core.meter import Meter
from auditor._core.method import Method
from auditor._core.model import Model, Provenance
from auditor._core.probe import Probe
from auditor._core.sample import Sample
from auditor._data import Record
from auditor._engine.hiding import choose_hiding
from auditor._engine.plan import AUTO_ROUNDS
from auditor._engine.registry import Registry
from auditor._engine.request import Request
from auditor._engine.serving import explained_segment, explained_text, serve
from auditor._models.loaded import LoadedModel
from auditor._models.placing import verified_on
from auditor._util.errors import AuditError, unknown_name
from auditor._util.failures import ModelFailed
from auditor._util.progress import Progress

_TRIED, _LONGEST_TRIED = 32, 3


@dataclass
class Ready:
    model: Model
    provenance: Provenance
    kind: InputKind
    settings: Settings
    limit: int | None
    segment: int | None  # the one text of a pair that is explained
    target: str | None  # the class that is explained; None for the predicted
    # What an audit learns from its data:
    score_spread: float = 1.0
    frequencies: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        task = self.model.traits.task
        if self.target is not None and task.labels and self.target not in task.labels:
            raise unknown_name("class", self.target, task.labels)

    def probe(self) -> Probe:
        """It remembers all that it computes, so one that is kept would grow, and outlive a change of weights."""
        probe = Probe(self.model, self.settings.seed, self.limit, self.settings.batch_tokens)
        probe.score_spread, probe.frequencies = self.score_spread, self.frequencies
        return probe

    def runnable(self, registry: Registry) -> list[Method]:
        """The methods that were asked for. One that the model cannot give is refused."""
        with self.model.in_use():
            registry.accept(self.model)
        methods = registry.methods_for(self.settings.methods or (), self.model.traits)
        for method in methods:
            if cause := method.unmet(self.model.traits):
                raise AuditError(f"{method.name} cannot explain {self.provenance.name}: {cause}. Name another method.")
        return methods


def refuse_unexplainable(settings: Settings, has_data: bool) -> None:
    if "custom" in (*(settings.methods or ()), *named_files(settings.attributions)):
        raise AuditError("The method custom is a file of heatmaps, which only `auditor check` reads. Leave it out.")
    if "rarity" in (settings.methods or ()) and not has_data:
        raise AuditError("The control rarity counts words in the data, as `auditor check` does. Leave it out.")


def readable(loaded: LoadedModel, settings: Settings, records: Sequence[Record]) -> list[Example]:
    """The first few that the model can be tried on."""
    limit, found = loaded.kind.cut_at(settings.max_length), list[Example]()
    for record in records:
        if len(found) < _TRIED and not record.is_blank:
            with suppress(ModelFailed):
                found += [example] if (example := loaded.kind.read(record, limit)).is_readable else []
    return found


def on_examples(loaded: LoadedModel, settings: Settings, examples: Sequence[Example], target: str | None) -> Ready:
    """Nothing is learned from them but how to run the model, so no heatmap depends on which they were."""
    limit, is_pair = loaded.kind.cut_at(settings.max_length), examples[0].record.pair is not None
    explained = explained_text(settings, is_pair, None)
    segment = explained_segment(explained, loaded.kind.only_segment, loaded.provenance)
    richest = max(examples, key=lambda each: len({unit.text for unit in each.units}) - each.unknown)
    tried = [richest, *(each for each in examples if each is not richest), *loaded.kind.variety(richest, limit)]
    model, _ = verified_on(loaded, tried, settings.device)
    serve(model, settings, examples, always_chooses=True)
    model.traits = replace(model.traits, task=replace(model.traits.task, always_chooses=False))
    return Ready(model, loaded.provenance, loaded.kind, settings, limit, segment, target)


def as_audited(loaded: LoadedModel, sources: Sources, request: Request, target: str | None) -> Ready:
    """With all that an audit of this data would choose, so that the scores are those that it tests."""
    settings, provenance = request.settings, loaded.provenance
    explained = explained_text(settings, sources.dataset.fields.pair is not None, None)
    segment = explained_segment(explained, loaded.kind.only_segment, provenance)
    try:
        sample = Sample(sources.first_page, sources.later_pages, loaded.kind, settings.max_length, segment)
    except AuditError:  # an audit has no use for texts of one word
        if examples := readable(loaded, settings, sources.first_page.records):
            return on_examples(loaded, settings, examples, target)
        raise
    first = sample.typical[:_TRIED]
    whole = [each for each in sample.typical[_TRIED:] if sample.limit or not each.truncated]
    longest = nlargest(_LONGEST_TRIED, whole, key=attrgetter("length"))
    variety = loaded.kind.variety(first[0], sample.limit) if len(first) == 1 else []
    model, _ = verified_on(loaded, [*first, *longest, *variety], settings.device)
    ready = Ready(model, provenance, loaded.kind, settings, sample.limit, segment, target)
    ready.frequencies.update(unit.text.lower() for example in sample.typical for unit in example.units)
    with model.in_use():
        serve(model, settings, first)
        probe = ready.probe()
        meter = Meter(probe, Progress(), perf_counter(), None)
        audit = Audit(settings, request.policy, request.registry.definitions, sources, sample, probe, meter, None)
        choose_hiding(audit)
        provenance.notes += audit.findings.notes
        provenance.warnings += audit.findings.warnings
        if model.traits.task.is_score and (drawn := sample.draw_to(AUTO_ROUNDS[0], probe)):
            probe.set_score_spread(drawn)
            ready.score_spread = probe.score_spread
    return ready
