"""Reads the data and loads the model. Each needs to know a little of the other."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from auditor._config.settings import Settings
from auditor._core.audit import Sources
from auditor._core.model import TURN
from auditor._core.precision import plain_floats
from auditor._data import Data
from auditor._data.records.columns import UnclearColumns
from auditor._engine.request import Request
from auditor._engine.serving import explained_text
from auditor._engine.sources import SourceReader
from auditor._models.builtin.loading import trained_columns
from auditor._models.data_shape import DataShape, NeedsSources, NeedsTexts
from auditor._models.loaded import LoadedModel
from auditor._models.loading import load_model
from auditor._models.user.loader_file import load_with
from auditor._util.errors import AuditError


def read_and_load(model: Any, data: Data, request: Request) -> tuple[Sources, LoadedModel]:
    """The data goes first, so that a fault in it costs no loading. A model may then ask for more of its columns."""
    settings = request.settings
    reader = SourceReader(data, request, trained_columns(model, settings))

    def load(sources: Sources) -> LoadedModel:
        shape = _shape(sources)
        explained = explained_text(settings, shape.pairs, sources.heatmaps)
        with TURN, plain_floats():
            return load_model(model, settings.model_copy(update={"explain": explained}), shape)

    sources = None
    try:
        sources = reader.read(getattr(model, "columns", None) or reader.likely_given)
        loaded = load(sources)
    except NeedsSources:
        reader.for_generator = True
        return (sources := reader.read(())), load(sources)
    except AuditError as caught:
        error = reader.as_texts if isinstance(caught, NeedsTexts) and reader.as_texts else caught
        # One of the model's own columns may have looked like a label, or like a second text.
        has_second = sources is not None and (sources.dataset.fields.pair or sources.dataset.other_texts)
        if not (isinstance(error, UnclearColumns) or has_second) or not (given := _loaders_columns(model, settings)):
            raise error from error.__cause__
        return (sources := reader.read(given)), load(sources)
    return (sources, loaded) if loaded.columns == sources.given else _again(reader, sources, loaded, load)


def _again(
    reader: SourceReader, first: Sources, loaded: LoadedModel, load: Callable[[Sources], LoadedModel]
) -> tuple[Sources, LoadedModel]:
    sources = reader.read(loaded.columns)
    is_alike = replace(_shape(sources), dataset=None) == replace(_shape(first), dataset=None)
    return sources, loaded if is_alike else load(sources)


def _shape(sources: Sources) -> DataShape:
    return DataShape.of(sources.dataset, sources.first_page.records)


def _loaders_columns(model: Any, settings: Settings) -> tuple[str, ...]:
    with suppress(AuditError), TURN, plain_floats():
        return getattr(load_with(settings.loader, str(model))[0], "columns", ()) if settings.loader else ()
    return ()
