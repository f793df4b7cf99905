"""From a request to an audit that is ready to measure."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from heapq import nlargest
from operator import attrgetter
from typing import Any

import torch

from auditor._core.audit import Sources
from auditor._core.devices import choose_device
from auditor._core.model import Provenance
from auditor._core.probe import Probe
from auditor._core.sample import Sample
from auditor._data import Data
from auditor._data.heatmaps import Supplied
from auditor._engine.best_candidates import best_candidates
from auditor._engine.loading import read_and_load
from auditor._engine.request import Request
from auditor._engine.serving import explained_segment, explained_text, serve
from auditor._engine.supplied.fitting import for_this_model, objection_to
from auditor._engine.supplied.positions import on_words
from auditor._models.placing import verified_on

_SELF_CHECK_EXAMPLES = 32
_LONGEST_TRIED = 3


@dataclass(frozen=True)
class Prepared:
    sources: Sources
    sample: Sample
    probe: Probe
    provenance: Provenance
    device: torch.device


@contextmanager
def prepared(model: Any, data: Data, request: Request) -> Iterator[Prepared]:
    """The model is in use inside."""
    settings = request.settings
    choose_device(settings.device)  # a slip here should cost no loading
    sources, loaded = read_and_load(model, data, request)
    limit = loaded.kind.cut_at(settings.max_length)
    heatmaps: Supplied = {
        name: on_words(each, sources.dataset, loaded.kind, limit) for name, each in sources.heatmaps.items()
    }
    explained = explained_text(settings, sources.dataset.fields.pair is not None, heatmaps)
    segment = explained_segment(explained, loaded.kind.only_segment, loaded.provenance)
    seen = request.registry.seen
    sample = Sample(sources.first_page, sources.later_pages, loaded.kind, settings.max_length, segment, seen)
    if settings.max_length and settings.max_length != sample.limit:
        loaded.provenance.notes.append(f"--max-length is past the model's limit, so {sample.limit} was used.")
    first = sample.typical[:_SELF_CHECK_EXAMPLES]
    whole = [each for each in sample.typical[_SELF_CHECK_EXAMPLES:] if sample.limit or not each.truncated]
    longest = nlargest(_LONGEST_TRIED, whole, key=attrgetter("length"))
    verified, device = verified_on(loaded, [*first, *longest], settings.device)
    with verified.in_use():
        request.registry.accept(verified)
        serve(verified, settings, first)
        probe = Probe(verified, settings.seed, sample.limit, settings.batch_tokens)
        probe.frequencies.update(unit.text.lower() for example in sample.typical for unit in example.units)
        sources = replace(sources, heatmaps=for_this_model(heatmaps, sample.typical, probe, loaded.provenance))
        if settings.top:
            typical, pages = sample.typical, best_candidates(sources.dataset, sources.heatmaps, probe, settings.top)
            sample = Sample(next(pages), pages, loaded.kind, settings.max_length, segment, seen)
            sample.typical = typical
        sample.objection = partial(objection_to, sources.heatmaps, probe)
        yield Prepared(sources, sample, probe, loaded.provenance, device)
        verified.confirm()
