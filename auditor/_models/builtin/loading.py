"""Checkpoints written by `auditor train`."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from auditor._config.settings import Settings
from auditor._core.example import Example
from auditor._core.model import Model, Provenance
from auditor._data import Fields
from auditor._data.series import SeriesDataset, column_order
from auditor._hooks.hooked_module import IDS
from auditor._models.builtin import ranker, series
from auditor._models.data_shape import DataShape, NeedsSeries
from auditor._models.files.weights import read_weights_file
from auditor._models.inputs.cells import Cells
from auditor._models.inputs.encoders import PAIR_IDS, TwoTextEncoder, WordEncoder, own_words
from auditor._models.inputs.words import Words
from auditor._models.loaded import LoadedModel, TextModule
from auditor._models.targets.classes import Classes
from auditor._nets.checkpoint import Checkpoint
from auditor._nets.pooled import PAD
from auditor._nets.rankers import MASK, Ranker
from auditor._nets.retain import SAMPLES, Retain
from auditor._nets.vocabulary import Vocabulary
from auditor._results.destinations import is_ours
from auditor._util.errors import AuditError
from auditor._util.paths import path_of


def load_built_in(
    checkpoint: Checkpoint, name: str, sha256: str, settings: Settings, shape: DataShape
) -> LoadedModel | TextModule:
    net, provenance = checkpoint.net, Provenance(name, checkpoint.architecture, {"sha256": sha256})
    if isinstance(net, Ranker):
        return _ranker(checkpoint, net, provenance, settings, shape)
    if isinstance(net, Retain):
        return _series(checkpoint, net, provenance, settings, shape)
    encoder = _word_encoder(checkpoint)
    return TextModule(
        net,
        lambda net, batch: net(batch[IDS], pair_ids=batch.get(PAIR_IDS)),
        TwoTextEncoder(encoder, encoder) if hasattr(net, "pair_encoder") else encoder,
        provenance,
        task="classes",
        labels=tuple(checkpoint.labels),
        output="logits",
    )


def _word_encoder(checkpoint: Checkpoint, buckets: int = 0) -> WordEncoder:
    vocabulary = Vocabulary(checkpoint.vocabulary, buckets)
    sha256 = hashlib.sha256(ascii(checkpoint.vocabulary).encode()).hexdigest()
    return WordEncoder(own_words, vocabulary, vocabulary.unknown_ids, PAD, checkpoint.max_length, sha256)


def _ranker(
    checkpoint: Checkpoint, net: Ranker, provenance: Provenance, settings: Settings, shape: DataShape
) -> LoadedModel:
    _refuse_other_task(provenance, settings, "score")
    if shown := ranker.ATTENTION_IN_WORDS.get(checkpoint.architecture):
        provenance.facts["attention"] = shown
    one_text = _word_encoder(checkpoint, net.settings.buckets)
    encoder = TwoTextEncoder(one_text, one_text, explained=1 - shape.question_segment)
    words = Words(encoder, mask_id=MASK, baseline_id=MASK, empty=(PAD, False)).preferring(settings.hide or "delete")
    words.refuse_other_data(shape)
    return LoadedModel(words, provenance, lambda _, device: ranker.RankerModel(net.to(device), words, device))


def _series(
    checkpoint: Checkpoint, net: Retain, provenance: Provenance, settings: Settings, shape: DataShape
) -> LoadedModel:
    _refuse_other_task(provenance, settings, "classes")
    labels = Classes.of(2, settings.labels or tuple(checkpoint.labels)).labels
    if not isinstance(dataset := shape.dataset, SeriesDataset):
        remedy = "Give it" if dataset else "Audit it with `auditor check`, on"
        raise NeedsSeries(
            f"{provenance.name} reads time series, not texts. {remedy} records with a 'series', "
            "or a table with the columns 'id' and 'step'."
        )
    count = net.settings.variables
    order = column_order(dataset, count, checkpoint.vocabulary, "the model")
    names = dataset.variables.names or checkpoint.vocabulary or [f"variable {at + 1}" for at in range(count)]
    provenance.facts |= {
        "attention": series.ATTENTION_IN_WORDS,
        "variables": list(names),
        "bias": net.output.bias.item(),
    }
    samples = (settings.samples or SAMPLES) if net.is_stochastic else 0

    def standardised(values: np.ndarray) -> np.ndarray:
        return net.standardised(torch.tensor(values, device=net.mean.device)).cpu().numpy()

    def verified(_: Sequence[Example], device: torch.device) -> Model:
        return series.SeriesModel(net.to(device), cells, labels, device, samples, net.settings.mc_dropout)

    cells = Cells(standardised, checkpoint.max_length, tuple(names), tuple(order))
    return LoadedModel(cells, provenance, verified)


def _refuse_other_task(provenance: Provenance, settings: Settings, task: str) -> None:
    if settings.task not in (None, task):
        raise AuditError(f"The task of {provenance.name} is '{task}', so --task does not apply. Leave it out.")


def trained_columns(model: Any, settings: Settings) -> Fields | None:
    """Those that `auditor train` read, if it wrote this model. Whatever is wrong with it is said when it is loaded."""
    if settings.loader or not isinstance(model, str | os.PathLike):
        return None
    with suppress(OSError, AuditError, LookupError, TypeError, ValueError):
        if is_ours(path := path_of(os.fspath(model)), "checkpoint"):
            columns = read_weights_file(path)["training"]["columns"]
            return Fields(*(columns[role] and str(columns[role]) for role in ("text", "pair", "label")))
    return None
