"""Checkpoints written by `auditor train`."""

import hashlib
from typing import Any

from torch import nn

from auditor._config.settings import Settings
from auditor._core.model import Model, Provenance
from auditor._data.series import SeriesDataset, column_order
from auditor._hooks.hooked_module import IDS, Batch
from auditor._models.builtin import ranker as ranker_model
from auditor._models.builtin import series as series_model
from auditor._models.inputs.words import PAIR_IDS, TwoTextEncoder, WordEncoder, own_words
from auditor._models.loaded import DataShape, LoadedModel
from auditor._nets.checkpoint import Checkpoint
from auditor._nets.pooled import PAD
from auditor._nets.rankers import Ranker
from auditor._nets.retain import SAMPLES, Retain
from auditor._nets.vocabulary import Vocabulary
from auditor._util.errors import AuditError


def load_built_in(checkpoint: Checkpoint, name: str, sha256: str, settings: Settings, shape: DataShape) -> LoadedModel:
    net, provenance = checkpoint.net, Provenance(name, checkpoint.architecture, {"sha256": sha256})
    if isinstance(net, Ranker):
        return _ranker(checkpoint, net, provenance, settings, shape)
    if isinstance(net, Retain):
        return _series(checkpoint, net, provenance, settings, shape)
    encoder = _word_encoder(checkpoint)
    return LoadedModel(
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
    _check_options(provenance, settings, "score", 0)
    if shown := ranker_model.ATTENTION_IN_WORDS.get(checkpoint.architecture):
        provenance.facts["attention"] = shown
    words = _word_encoder(checkpoint, net.settings.buckets)
    encoder = TwoTextEncoder(words, words, explained=1 - shape.question_segment)
    return LoadedModel(
        net,
        _never_called,
        encoder,
        provenance,
        task="score",
        own_model=lambda device: ranker_model.RankerModel(net, device, settings.hide or "delete"),
    )


def _series(
    checkpoint: Checkpoint, net: Retain, provenance: Provenance, settings: Settings, shape: DataShape
) -> LoadedModel:
    _check_options(provenance, settings, "classes", 2)
    if not isinstance(shape.series, SeriesDataset):
        remedy = "Audit it with `auditor check`, on" if shape.typed else "Give it"
        raise AuditError(
            f"{provenance.name} reads time series, not texts. {remedy} records with a 'series', "
            "or a table with the columns 'id' and 'step'."
        )
    count = net.settings.variables
    order = column_order(shape.series, count, checkpoint.vocabulary, "the model")
    names = shape.series.variables.names or checkpoint.vocabulary or [f"variable {at + 1}" for at in range(count)]
    provenance.facts |= {"attention": series_model.ATTENTION_IN_WORDS, "variables": list(names)}
    provenance.facts["bias"] = net.output.bias.item()
    labels = settings.labels or tuple(checkpoint.labels)
    samples = (settings.samples or SAMPLES) if net.is_stochastic else 0

    def model(device: Any) -> Model:
        return series_model.SeriesModel(net, device, labels, samples, net.settings.mc_dropout)

    encoder = series_model.SeriesEncoder(net, checkpoint.max_length, tuple(names), tuple(order))
    return LoadedModel(net, _never_called, encoder, provenance, task="classes", labels=labels, own_model=model)


def _check_options(provenance: Provenance, settings: Settings, task: str, classes: int) -> None:
    if settings.task not in (None, task):
        raise AuditError(f"The task of {provenance.name} is '{task}', so --task does not apply. Leave it out.")
    if settings.labels and classes and len(settings.labels) != classes:
        raise AuditError(f"{len(settings.labels)} labels were given, but the model has 2 classes. Name each of them.")


def _never_called(net: nn.Module, batch: Batch) -> Any:
    raise AssertionError("this loaded brings its own Model")
