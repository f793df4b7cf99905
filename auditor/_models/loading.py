"""Works out what kind of thing MODEL is, and loads it."""

import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from auditor._config.settings import Settings, flag
from auditor._data import sourced
from auditor._hooks.hooked_module import IDS, Batch
from auditor._models.builtin.loading import load_built_in
from auditor._models.data_shape import DataShape
from auditor._models.discovery.verify import verify
from auditor._models.files.names import is_hub_name, is_part_of_folder
from auditor._models.files.other_libraries import refuse_other_libraries
from auditor._models.files.weights import naming_bad_paths, read_weights_file, sha256_of, state_dict_in
from auditor._models.inputs.encoders import PAIR_IDS, TwoTextEncoder
from auditor._models.inputs.larger_units import in_larger_units
from auditor._models.inputs.subwords import SubwordEncoder
from auditor._models.inputs.words import Words
from auditor._models.loaded import LoadedModel, TextModule
from auditor._models.targets import TASKS
from auditor._models.user.loader_file import AnyWrapped, load_with, loader_template
from auditor._models.user.wrapped import Wrapped
from auditor._nets.checkpoint import is_checkpoint, restore
from auditor._util.errors import AuditError


def load_model(model: Any, settings: Settings, shape: DataShape) -> LoadedModel:
    found = _load(model, settings, shape)
    if isinstance(found, LoadedModel) and found.kind.nouns.kind == sourced.KIND:
        return found
    shape.refuse_sources()
    if given := [flag(option) for option in ("prompt", "max_new_tokens") if getattr(settings, option)]:
        raise AuditError(f"{given[0]} is for a model that generates text, and this one does not. Leave it out.")
    loaded = found if isinstance(found, LoadedModel) else _of_text(found, settings, shape)
    return in_larger_units(loaded, settings.units) if settings.units not in (None, "word") else loaded


def _of_text(found: TextModule, settings: Settings, shape: DataShape) -> LoadedModel:
    text = replace(found, task=settings.task or found.task, labels=settings.labels or found.labels)
    has_context = text.task is not None and TASKS[text.task].predicts_text
    Words(text.encoder).refuse_other_data(shape, needs_pairs=has_context)
    if has_context and isinstance(text.encoder, SubwordEncoder):
        if shape.context_segment is None:
            raise AuditError(
                "The model takes an answer from a context, and neither the columns' names nor their texts tell which "
                "is the question. Call them question and context."
            )
        windowed = replace(text.encoder, context_segment=shape.context_segment, stride=settings.stride)
        text = replace(text, encoder=windowed)
    elif settings.stride is not None:
        raise AuditError("--stride is for a Hugging Face model that extracts answers. Leave it out.")
    if isinstance(text.encoder, TwoTextEncoder) and settings.explain == "second":
        text = _explaining_the_second(text, text.encoder)
    words = Words(text.encoder, padding=text.padding, columns=text.columns)
    return LoadedModel(words, text.provenance, partial(verify, text, settings.hide, shape.labels), text.columns)


def _explaining_the_second(text: TextModule, encoder: TwoTextEncoder) -> TextModule:
    """The explained text's ids are the ones that are followed into the module."""
    if text.padding and text.padding.length:
        raise AuditError("Only the first text is padded by `pad_to`, so only it can be explained. Leave --explain out.")

    def swapped(module: nn.Module, batch: Batch) -> Any:
        return text.call(module, batch | {IDS: batch[PAIR_IDS], PAIR_IDS: batch[IDS]})

    return replace(text, call=swapped, encoder=TwoTextEncoder(encoder.second, encoder.first, explained=1))


@naming_bad_paths()
def _load(model: Any, settings: Settings, shape: DataShape) -> LoadedModel | TextModule:
    if isinstance(model, AnyWrapped):
        return _unwrapped(model, None, settings, shape)
    if not isinstance(model, str | os.PathLike):
        raise AuditError(f"A {type(model).__name__} cannot be audited as it is. {_way_in(model, shape)}.")
    name = os.fspath(model)
    path = Path(name).expanduser()
    if settings.loader:
        wrapped, hashes = load_with(settings.loader, name)
        loaded = _unwrapped(wrapped, name, settings, shape)
        loaded.provenance.facts |= hashes
        return loaded
    if path.is_file():
        return _from_file(path, settings, shape)
    if not path.is_dir() and not is_hub_name(name):
        raise AuditError(f"There is no model file or folder {name}. Check the path.")

    from auditor._models.huggingface.loading import load_pretrained  # imports transformers, which is slow

    return load_pretrained(name, settings, shape)


def _unwrapped(wrapped: AnyWrapped, name: str | None, settings: Settings, shape: DataShape) -> LoadedModel | TextModule:
    if isinstance(wrapped, Wrapped) and wrapped.task == "generation" and isinstance(wrapped.encoder, SubwordEncoder):
        from auditor._models.generators.verify import loaded_generator, require_sources  # imports transformers

        provenance = wrapped.loaded(name).provenance
        require_sources(provenance.name, settings, shape)
        return loaded_generator(wrapped.module, wrapped.encoder.tokenizer, provenance, settings, name is None)
    return wrapped.loaded(name) if isinstance(wrapped, Wrapped) else wrapped.loaded(name, settings, shape)


def _way_in(model: Any, shape: DataShape) -> str:
    if isinstance(model, nn.Module):
        return f"Pass it through auditor.{'wrap_series' if shape.is_series else 'wrap'} first"
    if hasattr(model, "predict_proba") or hasattr(model, "decision_function"):
        method = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
        return f"Audit auditor.wrap_predict(model.{method})"
    return "Pass it through auditor.wrap_predict first" if callable(model) else "Give a path or a hub name"


def _from_file(path: Path, settings: Settings, shape: DataShape) -> LoadedModel | TextModule:
    if is_part_of_folder(path.name):
        return _load(path.parent, settings, shape)
    refuse_other_libraries(path)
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
            code_to_copy=loader_template(content, weights, shape),
        )

    from auditor._models.huggingface.loading import load_bare

    return load_bare(path, weights, settings, shape)
