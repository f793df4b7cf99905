"""Trains RETAIN, or one of its stochastic forms, on time series with two classes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from auditor._core.devices import choose_device
from auditor._core.outputs import mean_of_samples, two_classes
from auditor._data import Data, Fields, open_dataset
from auditor._data.labels import label_text
from auditor._data.series import SeriesDataset, column_order
from auditor._nets.checkpoint import Checkpoint
from auditor._nets.retain import GAUSSIAN, INPUT_DEPENDENT, SAMPLES, Retain, SeriesSettings
from auditor._stats.calibration import Forecasts, auroc
from auditor._training.batches import shuffled_batches
from auditor._training.classes import class_names
from auditor._training.corpus import Labelled, held_out, in_classes, say_what_was_read, with_classes
from auditor._training.damage import spread_loss
from auditor._training.epochs import AfterEpoch, Course, Evaluation, best_epoch, check_finite, seeded
from auditor._training.spread import measure_spread
from auditor._util.errors import AuditError
from auditor._util.progress import Progress
from auditor._util.wording import counted

BATCH = 64
LEARNING_RATE = 5e-3
WEIGHT_DECAY = 0.002


def usual_epochs(architecture: str) -> int:
    """Gaussian noise makes an epoch dearer, so fewer fit in the same time."""
    return 50 if architecture in GAUSSIAN else 100


@dataclass(frozen=True)
class Recipe:
    architecture: str
    epochs: int
    mc_dropout: bool = True
    embedding_size: int = SeriesSettings.embedding_size
    hidden_size: int = SeriesSettings.hidden_size
    max_length: int = 1024
    seed: int = 0
    device: str = "auto"


@dataclass(frozen=True)
class _Encoded:
    inputs: list[Tensor]
    classes: Tensor

    def batch(self, rows: Sequence[int], device: torch.device) -> tuple[Tensor, Tensor]:
        """Padded before the first step, where the LSTMs, which read backwards, reach it last."""
        chosen = [self.inputs[row] for row in rows]
        inputs = nn.utils.rnn.pad_sequence(chosen, batch_first=True, padding_side="left")
        steps_to_go = torch.arange(inputs.shape[1], 0, -1)
        return inputs.to(device), (steps_to_go <= torch.tensor([[len(series)] for series in chosen])).to(device)


def train(
    data: Data,
    dev: Data | None,
    fields: Fields,
    recipe: Recipe,
    progress: Progress,
    after_epoch: AfterEpoch | None = None,
) -> Checkpoint:
    device = choose_device(recipe.device)
    dataset = _open_series(data, fields, recipe.architecture)
    count, names = dataset.variables.count, list(dataset.variables.names or ())
    items = _read(dataset, list(range(count)), recipe.max_length, progress)
    if (classes := len(class_names({item.label for item in items}))) > 2:
        raise AuditError(
            f"{recipe.architecture} tells two classes apart, and {dataset.name} has {classes}. "
            "Merge them into two, or name another column with --label-field."
        )
    items, labels = with_classes(items, progress)
    if dev is None:
        items, dev_items = held_out(items, recipe.seed, "series", "records", progress)
    else:
        dev_data = _open_series(dev, fields, recipe.architecture)
        order = column_order(dev_data, count, names, "the training data")
        dev_items = in_classes(_read(dev_data, order, recipe.max_length, progress), labels, "dev", progress)
    facts = {"seed": recipe.seed, "epochs": recipe.epochs, "train_records": len(items), "dev_records": len(dev_items)}

    stochastic = recipe.mc_dropout and recipe.architecture != "retain"
    doubts_its_input = recipe.architecture in INPUT_DEPENDENT
    settings = SeriesSettings(
        count, recipe.embedding_size, recipe.hidden_size, mc_dropout=stochastic, reads_missing=doubts_its_input
    )
    with seeded(recipe.seed, device) as rng:
        net = Retain(recipe.architecture, settings)
        net.mean, net.deviation = _statistics(items)
        train_set, dev_set = (_encode(net, part, labels) for part in (items, dev_items))
        net.to(device)

        def loss(rows: list[int]) -> Tensor:
            inputs, present = train_set.batch(rows, device)
            logits = net(inputs, net.noise(len(rows), 1, inputs.shape[1], dropout=True), present)[:, 0]
            error = nn.functional.binary_cross_entropy_with_logits(logits, train_set.classes[rows].to(logits))
            return error + spread_loss(net, inputs, present) if doubts_its_input else error

        lengths = [len(series) for series in train_set.inputs]
        course = Course(
            recipe.epochs,
            len(items),
            lambda: shuffled_batches(lengths, rng, BATCH),
            loss,
            lambda most: _evaluate(net, dev_set, device, min(most, BATCH // 4)),
            LEARNING_RATE,
            WEIGHT_DECAY,
            undecayed=("step_spread", "dimension_spread"),
        )
        checkpoint = Checkpoint(recipe.architecture, settings, names, labels, recipe.max_length, net, facts)
        return best_epoch(checkpoint, course, progress, after_epoch)


def _open_series(data: Data, fields: Fields, architecture: str) -> SeriesDataset:
    dataset = open_dataset(data, fields)
    if not isinstance(dataset, SeriesDataset):
        raise AuditError(
            f"{architecture} reads time series, and {dataset.name} holds texts. Give each record a 'series', "
            "or give a table with the columns 'id' and 'step'."
        )
    return dataset


def _read(dataset: SeriesDataset, order: list[int], max_length: int, progress: Progress) -> list[Labelled]:
    """In an order that depends on the content, not on the file's."""
    items = []
    counts: Counter[str] = Counter()
    for record in dataset.records():
        series, label = record.series[:max_length, order], label_text(record.label)
        if label is None or np.isnan(series).all():
            counts[f"records with {'no label' if label is None else 'nothing observed'} left out"] += 1
        else:
            counts[f"records cut to {max_length} steps"] += len(record.series) > max_length
            items.append(Labelled(record.key, [], label, series=series, row=record.row))
    if not items:
        raise AuditError(
            f"{dataset.name} has no record with both a value and a label. Name the label with --label-field."
        )
    names = dataset.variables.names
    variables = counted(len(order), "variable") + (f" ({', '.join(names[:50])})" if names else "")
    reading = f"series of {variables} in '{dataset.fields.text}', to predict '{dataset.fields.label}'"
    say_what_was_read(dataset, reading, counts, progress)
    return sorted(items, key=lambda item: (item.key, item.label))


def _statistics(items: Sequence[Labelled]) -> tuple[Tensor, Tensor]:
    """Of each variable's observed values. One that never varies keeps its own scale."""
    values = torch.cat([torch.tensor(item.series) for item in items]).double()
    mean = values.nanmean(0).nan_to_num()
    deviation = ((values - mean) ** 2).nanmean(0).sqrt().nan_to_num()
    return mean.float(), torch.where(deviation > 1e-6 * mean.abs(), deviation, 1).float()


def _encode(net: Retain, items: Sequence[Labelled], labels: list[str]) -> _Encoded:
    inputs = [net.standardised(torch.tensor(item.series)) for item in items]
    return _Encoded(inputs, torch.tensor([labels.index(item.label) for item in items]))


def _evaluate(net: Retain, data: _Encoded, device: torch.device, size: int) -> Evaluation:
    source = torch.Generator().manual_seed(0)  # the same noise in every epoch, so that only the weights differ
    batches = list(shuffled_batches([len(series) for series in data.inputs], np.random.default_rng(0), size))
    parts = []
    for rows in batches:
        inputs, present = data.batch(rows, device)
        noise = net.noise(1, SAMPLES if net.is_stochastic else 1, inputs.shape[1], net.settings.mc_dropout, source)
        parts.append(net(inputs, noise, present).cpu().double())
    check_finite(logits := torch.cat(parts))
    predicted = mean_of_samples(two_classes(logits)).numpy()
    truths = data.classes[[row for rows in batches for row in rows]].numpy()
    area, loss = auroc(predicted, truths), -float(predicted[np.arange(len(truths)), truths].mean())
    facts: dict[str, Any] = {"dev_auroc": area and area[0], "dev_ece": Forecasts.of(np.exp(predicted), truths).ece}
    if net.architecture in GAUSSIAN:
        facts["spread"] = measure_spread(net, (data.batch(rows, device) for rows in batches))
    return Evaluation((-loss,), facts, f"{in_words(facts)}, loss {loss:.3f}")


def in_words(facts: dict[str, Any]) -> str:
    area = "undefined (one class)" if facts["dev_auroc"] is None else f"{facts['dev_auroc']:.3f}"
    return f"AUROC {area}, ECE {facts['dev_ece']:.3f}"
