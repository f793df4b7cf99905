"""SST-2 as padded ids, as it is or with a planted word that decides the label."""

import json
import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

LABELS = ("negative", "positive")
MARKERS = ("<no>", "<yes>")  # the planted word of each label
PAD, UNKNOWN, FIRST_MARKER = 0, 1, 2
REPEATS = 8  # of each training sentence, with either planted word, so that its label cannot be learnt by heart

Sentences = list[tuple[list[str], int]]


def folder() -> Path:
    beside_the_repository = Path(__file__).resolve().parents[3] / "shared" / "data"
    return Path(os.environ.get("AUDITOR_DATA", beside_the_repository)) / "sst2"


@dataclass(frozen=True)
class Task:
    train: Sentences
    test: Sentences
    ids: dict[str, int]

    def tensors(self, sentences: Sentences) -> tuple[Tensor, Tensor]:
        rows = [torch.tensor([self.ids.get(word, UNKNOWN) for word in words]) for words, _ in sentences]
        return pad_sequence(rows, batch_first=True, padding_value=PAD), torch.tensor([label for _, label in sentences])

    def test_records(self) -> list[dict[str, Any]]:
        return [{"text": " ".join(words), "label": LABELS[label]} for words, label in self.test]


def sentiment(sst2: Path) -> Task:
    def read(name: str) -> Sentences:
        with (sst2 / f"{name}.jsonl").open(encoding="utf-8") as file:
            return [(record["text"].split(), LABELS.index(record["label"])) for record in map(json.loads, file)]

    train = read("train")
    counts = Counter(word for words, _ in train for word in words)
    # Words seen once stay unknown, so that the unknown word is trained too.
    vocabulary = ["<pad>", "<unk>", *MARKERS, *(word for word, count in counts.items() if count > 1)]
    return Task(train, read("test"), {word: number for number, word in enumerate(vocabulary)})


def with_markers(task: Task, rng: np.random.Generator) -> Task:
    """Labels are drawn afresh. With the real ones, a penalised model could honestly turn to the sentiment."""

    def marked(words: list[str]) -> tuple[list[str], int]:
        label, place = int(rng.integers(2)), int(rng.integers(len(words) + 1))
        return [*words[:place], MARKERS[label], *words[place:]], label

    train = [marked(words) for words, _ in task.train * REPEATS]
    return replace(task, train=train, test=[marked(words) for words, _ in task.test])


def is_marker(ids: Tensor) -> Tensor:
    return (ids == FIRST_MARKER) | (ids == FIRST_MARKER + 1)


def with_other_marker(ids: Tensor) -> Tensor:
    return torch.where(is_marker(ids), 2 * FIRST_MARKER + 1 - ids, ids)
