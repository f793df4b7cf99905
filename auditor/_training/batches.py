"""Labelled texts as padded batches, and a model's accuracy on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from auditor._nets.pooled import PAD
from auditor._nets.vocabulary import Vocabulary
from auditor._training.corpus import Labelled
from auditor._training.epochs import check_finite

BATCH = 32
_BATCHES_SORTED_TOGETHER = 20


@dataclass(frozen=True)
class Encoded:
    ids: list[Tensor]
    pair_ids: list[Tensor]  # empty for single texts
    classes: Tensor


def encode(items: Sequence[Labelled], words: Sequence[str], labels: Sequence[str]) -> Encoded:
    vocabulary, classes = Vocabulary(words), {label: number for number, label in enumerate(labels)}
    return Encoded(
        [torch.tensor([vocabulary(word) for word in item.words]) for item in items],
        [torch.tensor([vocabulary(word) for word in item.pair]) for item in items if item.pair],
        torch.tensor([classes[item.label] for item in items]),
    )


def shuffled_batches(lengths: Sequence[int], rng: np.random.Generator, size: int = BATCH) -> Iterator[list[int]]:
    """Each holds rows of similar lengths, which waste little on padding."""
    order = rng.permutation(len(lengths)).tolist()
    batches = []
    for start in range(0, len(order), size * _BATCHES_SORTED_TOGETHER):
        pool = sorted(order[start : start + size * _BATCHES_SORTED_TOGETHER], key=lambda row: lengths[row])
        batches += [pool[first : first + size] for first in range(0, len(pool), size)]
    for number in rng.permutation(len(batches)):
        yield batches[number]


def padded(texts: Sequence[Tensor], device: torch.device) -> tuple[Tensor, Tensor]:
    """The ids, and flags for those that are real."""
    ids = nn.utils.rnn.pad_sequence(list(texts), batch_first=True).to(device)
    return ids, ids != PAD


def inputs_of(data: Encoded, rows: list[int], device: torch.device) -> list[Tensor]:
    """The arguments of a classifier's `forward`."""
    parts = [padded([texts[row] for row in rows], device) for texts in (data.ids, data.pair_ids) if texts]
    return list(chain(*parts))


def run_batch(net: nn.Module, data: Encoded, rows: list[int], device: torch.device) -> tuple[Tensor, Tensor]:
    """The rows' logits, and their true classes."""
    return net(*inputs_of(data, rows, device)), data.classes[rows].to(device)


@torch.no_grad()
def accuracy_and_loss(net: nn.Module, data: Encoded, device: torch.device, size: int = BATCH) -> tuple[float, float]:
    batches = shuffled_batches([len(ids) for ids in data.ids], np.random.default_rng(0), size)
    results = [run_batch(net, data, rows, device) for rows in batches]
    logits, classes = (torch.cat(part) for part in zip(*results, strict=True))
    check_finite(logits)
    accuracy = (logits.argmax(-1) == classes).sum().item() / len(classes)
    return accuracy, nn.functional.cross_entropy(logits, classes).item()
