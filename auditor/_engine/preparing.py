"""From a request to an audit that is ready to measure."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import torch

from auditor._core.audit import Sources
from auditor._core.devices import choose_device
from auditor._core.model import Provenance
from auditor._core.probe import Probe
from auditor._core.sample import Sample
from auditor._data import Data
from auditor._engine.request import Request
from auditor._engine.sources import read_sources
from auditor._models.data_shape import DataShape
from auditor._models.loading import load_model

_SELF_CHECK_EXAMPLES = 32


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
    sources = read_sources(data, request)
    loaded = load_model(model, settings, DataShape.of(sources.dataset, sources.first_page.records))
    sample = Sample(sources.first_page, sources.later_pages, loaded.kind, settings.max_length)
    if settings.max_length and settings.max_length > sample.limit:
        loaded.provenance.notes.append(f"--max-length is past the model's limit, so {sample.limit} was used.")
    verified = loaded.verified(list(islice(sample.waiting, _SELF_CHECK_EXAMPLES)), device)
    with verified.in_use():
        probe = Probe(verified, settings.seed, sample.limit, settings.batch_tokens)
        yield Prepared(sources, sample, probe, loaded.provenance, device)
