"""Labelled texts as padded batches, and a model's accuracy on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from auditor._errors import AuditError
from auditor._nets.pooled import PAD
from auditor._nets.vocabulary import Vocabulary
from auditor._training.corpus import Labelled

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


def shuffled_batches(data: Encoded, rng: np.random.Generator) -> Iterator[list[int]]:
    """Each holds rows of similar lengths, which waste little on padding."""
    order = rng.permutation(len(data.ids)).tolist()
    batches = []
    for start in range(0, len(order), BATCH * _BATCHES_SORTED_TOGETHER):
        pool = sorted(order[start : start + BATCH * _BATCHES_SORTED_TOGETHER], key=lambda i: len(data.ids[i]))
        batches += [pool[first : first + BATCH] for first in range(0, len(pool), BATCH)]
    for number in rng.permutation(len(batches)):
        yield batches[number]


def run_batch(net: nn.Module, data: Encoded, rows: list[int], device: torch.device) -> tuple[Tensor, Tensor]:
    """The rows' logits, and their true classes."""

    def padded(texts: list[Tensor]) -> tuple[Tensor, Tensor]:
        ids = nn.utils.rnn.pad_sequence([texts[row] for row in rows], batch_first=True).to(device)
        return ids, ids != PAD

    return net(*padded(data.ids), *(padded(data.pair_ids) if data.pair_ids else ())), data.classes[rows].to(device)


@torch.no_grad()
def accuracy_and_loss(net: nn.Module, data: Encoded, device: torch.device) -> tuple[float, float]:
    results = [run_batch(net, data, rows, device) for rows in shuffled_batches(data, np.random.default_rng(0))]
    logits, classes = (torch.cat(part) for part in zip(*results, strict=True))
    if not logits.isfinite().all():
        raise AuditError("Training diverged: the outputs are no longer finite. Try another --seed.")
    accuracy = (logits.argmax(-1) == classes).sum().item() / len(classes)
    return accuracy, nn.functional.cross_entropy(logits, classes).item()
