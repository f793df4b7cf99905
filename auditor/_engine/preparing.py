"""From a request to an audit that is ready to measure."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from heapq import nlargest
from operator import attrgetter
from typing import Any

import torch

from auditor._core.audit import Sources
from auditor._core.devices import choose_device
from auditor._core.model import TURN, Provenance
from auditor._core.precision import plain_floats
from auditor._core.probe import Probe
from auditor._core.sample import Sample
from auditor._data import Data
from auditor._engine.best_candidates import best_candidates
from auditor._engine.request import Request
from auditor._engine.serving import explained_segment, explained_text, serve
from auditor._engine.sources import read_sources
from auditor._models.builtin.loading import trained_columns
from auditor._models.data_shape import DataShape
from auditor._models.loading import load_model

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
    device = choose_device(settings.device)
    sources = read_sources(data, request, trained_columns(model, settings))
    shape = DataShape.of(sources.dataset, sources.first_page.records)
    explained = explained_text(settings, shape.pairs, sources.heatmaps)
    with TURN, plain_floats():
        loaded = load_model(model, settings.model_copy(update={"explain": explained}), shape)
    segment = explained_segment(explained, loaded.kind.only_segment, loaded.provenance)
    sample = Sample(sources.first_page, sources.later_pages, loaded.kind, settings.max_length, segment)
    if settings.max_length and settings.max_length != sample.limit:
        loaded.provenance.notes.append(f"--max-length is past the model's limit, so {sample.limit} was used.")
    first = sample.typical[:_SELF_CHECK_EXAMPLES]
    whole = [each for each in sample.typical[_SELF_CHECK_EXAMPLES:] if sample.limit or not each.truncated]
    verified = loaded.verified([*first, *nlargest(_LONGEST_TRIED, whole, key=attrgetter("length"))], device)
    with verified.in_use():
        serve(verified, settings, first)
        probe = Probe(verified, settings.seed, sample.limit, settings.batch_tokens)
        probe.frequencies.update(unit.text.lower() for example in sample.typical for unit in example.units)
        if settings.top:
            typical, pages = sample.typical, best_candidates(sources.dataset, sources.heatmaps, probe, settings.top)
            sample = Sample(next(pages), pages, loaded.kind, settings.max_length, segment)
            sample.typical = typical
        yield Prepared(sources, sample, probe, loaded.provenance, device)
        verified.confirm()
