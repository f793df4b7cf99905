"""Labelled records for training, with a dev set."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Protocol, TypeVar

import numpy as np

from auditor._data import Data, Dataset, Fields, open_dataset
from auditor._data.labels import folded, label_text
from auditor._nets.retain import SERIES_MODELS
from auditor._nets.vocabulary import words_of
from auditor._render.plain_text import inert
from auditor._training.classes import PLACEHOLDERS, class_names
from auditor._util.errors import AuditError
from auditor._util.progress import Progress
from auditor._util.seeds import digest

HELD_OUT = 0.1


class _Keyed(Protocol):
    @property
    def key(self) -> str: ...


Item = TypeVar("Item", bound=_Keyed)


@dataclass(frozen=True)
class Labelled:
    key: str
    words: list[str]
    label: str
    pair: list[str] | None = None
    series: np.ndarray | None = field(default=None, compare=False)
    row: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Corpus:
    train: list[Labelled]
    dev: list[Labelled]
    labels: list[str]
    columns: Fields

    @property
    def pairs(self) -> bool:
        return self.train[0].pair is not None


def read_corpus(data: Data, dev: Data | None, fields: Fields, max_length: int, seed: int, progress: Progress) -> Corpus:
    dataset = open_texts(data, fields)
    train_items, labels = with_classes(read_labelled(dataset, max_length, progress), progress)
    if dev is None:
        return Corpus(*held_out(train_items, seed, "text", "records", progress), labels, dataset.fields)
    dev_items = read_labelled(open_texts(dev, fields, dataset.fields), max_length, progress)
    if (dev_items[0].pair is None) != (train_items[0].pair is None):
        raise AuditError(
            "Only one of the training data and the dev data holds pairs of texts. "
            "Name the columns with --text-field and --pair-field."
        )
    return Corpus(train_items, in_classes(dev_items, labels, "dev", progress), labels, dataset.fields)


def with_classes(items: list[Labelled], progress: Progress) -> tuple[list[Labelled], list[str]]:
    labels = class_names({item.label for item in items})
    if len(labels) < 2:
        raise AuditError(
            "Every record has the same label, or none. Training needs at least two classes.",
            quote=(labels or [items[0].label])[0][:40],
        )
    if len(labels) > max(20, len(items) // 2):
        raise AuditError(
            f"There are {len(labels)} different labels in {len(items)} records, which does not look "
            "like a set of classes. Name the right column with --label-field."
        )
    return in_classes(items, labels, "training", progress), labels


def held_out(
    items: list[Item], seed: int, kind: str, counted: str, progress: Progress
) -> tuple[list[Item], list[Item]]:
    """The training items and the dev items. By input, so that no copy of a dev item is trained on."""
    keys = sorted({item.key for item in items}, key=lambda key: digest(seed, key))
    if len(keys) < 2:
        raise AuditError(f"There is only one distinct {kind}. Training needs more records.")
    held = set(keys[: max(1, round(HELD_OUT * len(keys)))])
    dev_items = [item for item in items if item.key in held]
    progress.say(f"No --dev file: {len(dev_items)} {counted} are held out to choose the best epoch.")
    return [item for item in items if item.key not in held], dev_items


def say_what_was_read(dataset: Dataset, reading: str, counts: Mapping[str, int], progress: Progress) -> None:
    lines = [f"{dataset.name} ({dataset.format}): {reading}."]
    lines += [f"{dataset.name}: {count} of the {what}." for what, count in counts.items() if count]
    for line in (*lines, *dataset.notes):
        progress.say(inert(line))


def open_texts(data: Data, fields: Fields, trained_on: Fields | None = None) -> Dataset:
    dataset = open_dataset(data, fields, trained_on=trained_on)
    if dataset.kind != "text":
        raise AuditError(f"{dataset.name} holds time series. Train one of these on it: {', '.join(SERIES_MODELS)}.")
    return dataset


def remembered(columns: Fields) -> dict[str, Any]:
    """For a checkpoint. A column that has only a number may hold anything in another file."""
    return {} if str(columns.text).startswith("column ") else {"columns": asdict(columns)}


def in_classes(items: list[Labelled], classes: list[str], part: str, progress: Progress) -> list[Labelled]:
    """The items under their classes' names, without those that are marked as unlabelled."""
    by_spelling = {folded(name): name for name in classes}
    counts = Counter(item.label for item in items)
    names = {label: by_spelling[folded(label)] for label in counts if folded(label) in by_spelling}
    for label, count in sorted(counts.items()):
        if label not in names and (label not in PLACEHOLDERS or not names):
            row = min(item.row for item in items if item.label == label)
            raise AuditError(
                f"Record {row} of the {part} data has a label that is no class of the training data. "
                "Use the same labels in both.",
                quote=label[:40],
            )
        if label not in names:
            progress.say(f"{count} of the {part} records are marked as unlabelled, and are left out.")
        elif names[label] != label:
            fate = f"counted as '{names[label]}'"
            progress.say(inert(f"{count} of the {part} records have the label '{label}', and are {fate}."))
    return [replace(item, label=names[item.label]) for item in items if item.label in names]


def read_labelled(dataset: Dataset, max_length: int, progress: Progress) -> list[Labelled]:
    """In an order that depends on the content, not on the file's."""
    items = []
    counts: Counter[str] = Counter()
    for record in dataset.records():
        words, label = words_of(record.text), label_text(record.label)
        pair = None if dataset.fields.pair is None else words_of(record.pair or "")
        if isinstance(record.label, list | dict):
            raise AuditError(f"{dataset.name}, record {record.row} has several labels. Give each record one.")
        if not words or pair == [] or label is None:
            counts[f"records with no {'text' if not words else 'second text' if pair == [] else 'label'} left out"] += 1
            continue
        if max(len(words), len(pair or ())) > max_length:
            counts[f"records cut to {max_length} words"] += 1
        items.append(Labelled(record.key, words[:max_length], label, pair and pair[:max_length], row=record.row))
    if not items:
        raise AuditError(
            f"{dataset.name} has no record with both a text and a label. "
            "Name the columns with --text-field and --label-field."
        )
    read = dataset.fields
    given = "" if read.pair is None else f", given '{read.pair}'"
    say_what_was_read(dataset, f"attention runs over '{read.text}'{given}, to predict '{read.label}'", counts, progress)
    return sorted(items, key=lambda item: (item.key, item.label))
