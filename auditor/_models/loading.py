"""Works out what kind of thing MODEL is, and loads it."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import nn

from auditor._config.settings import Settings
from auditor._data import Dataset, Record
from auditor._data.questions import question_segment
from auditor._models.builtin.loading import load_built_in
from auditor._models.builtin.series import SeriesEncoder
from auditor._models.files.names import is_hub_name, is_part_of_folder
from auditor._models.files.weights import naming_permissions, read_weights_file, sha256_of, state_dict_in
from auditor._models.inputs.words import SubwordEncoder, TwoTextEncoder
from auditor._models.loaded import DataShape, LoadedModel
from auditor._models.user.loader_file import load_with, loader_template
from auditor._models.user.wrapped import Wrapped
from auditor._nets.checkpoint import is_checkpoint, restore
from auditor._util.errors import AuditError


def data_shape(dataset: Dataset, records: Sequence[Record]) -> DataShape:
    fields = dataset.fields
    return DataShape(
        pairs=fields.pair is not None,
        question_first=str(fields.text).lower() in ("question", "query"),
        several_labels=any(isinstance(record.label, list) and len(record.label) != 1 for record in records),
        question_segment=question_segment(fields),
        series=dataset if dataset.variables else None,
    )


def load_model(model: Any, settings: Settings, shape: DataShape) -> LoadedModel:
    loaded = _load(model, settings, shape)
    loaded = replace(loaded, task=settings.task or loaded.task, labels=settings.labels or loaded.labels)
    encoder = loaded.encoder
    if loaded.task == "span" and isinstance(encoder, SubwordEncoder):
        loaded = replace(loaded, encoder=replace(encoder, context_segment=int(shape.question_first)))
    if shape.series and not isinstance(encoder, SeriesEncoder):
        raise AuditError(
            f"{shape.series.name} holds time series, and the model reads text. Name a column of texts with "
            "--text-field, or audit a time series model from `auditor train`."
        )
    if not shape.pairs and (loaded.task == "span" or isinstance(encoder, TwoTextEncoder)):
        if shape.typed:
            raise AuditError("The model reads two texts. Give both, each in its own quotes.")
        raise AuditError("The model reads two texts, and the data gave one. Name the other with --pair-field.")
    if shape.pairs and not isinstance(encoder, SubwordEncoder | TwoTextEncoder):
        if shape.typed:
            raise AuditError("The model reads one text, and two were given. Put the whole text in quotes.")
        raise AuditError(
            "The data holds pairs of texts, and the model reads one. Choose it with --text-field. "
            "In a loader, `call` takes the second text as a third argument."
        )
    return loaded


@naming_permissions()
def _load(model: Any, settings: Settings, shape: DataShape) -> LoadedModel:
    if isinstance(model, Wrapped):
        return model.loaded()
    if not isinstance(model, str | os.PathLike):
        remedy = "Pass it through auditor.wrap first" if isinstance(model, nn.Module) else "Give a path or a hub name"
        raise AuditError(f"A {type(model).__name__} cannot be audited as it is. {remedy}.")
    name = os.fspath(model)
    path = Path(name).expanduser()
    if settings.loader:
        return load_with(settings.loader, name)
    if path.is_file():
        return _from_file(path, settings, shape)
    if not path.is_dir() and not is_hub_name(name):
        raise AuditError(f"There is no model file or folder {name}. Check the path.")

    from auditor._models.huggingface.loading import load_pretrained  # imports transformers, which is slow

    return load_pretrained(name, settings, shape.several_labels)


def _from_file(path: Path, settings: Settings, shape: DataShape) -> LoadedModel:
    if is_part_of_folder(path.name):
        return _load(path.parent, settings, shape)
    content = read_weights_file(path)
    if is_checkpoint(content):
        if settings.base:
            raise AuditError(f"{path} describes itself, so --base does not apply. Leave it out.")
        return load_built_in(restore(content, str(path)), str(path), sha256_of([path]), settings, shape)
    weights = state_dict_in(content, path)
    is_transformer = any(
        re.search(r"(word_embeddings|tok_embeddings|wte|embed_tokens)\.weight$", key) for key in weights
    )
    if not settings.base and not is_transformer:
        raise AuditError(
            f"{path} holds bare weights, and only your own class knows how to run them. Fill in this loader, "
            "save it as loader.py, and add --loader loader.py:load",
            code_to_copy=loader_template(content, weights),
        )

    from auditor._models.huggingface.loading import load_bare

    return load_bare(path, weights, settings, shape.several_labels)
