"""Trains a pooled-attention classifier and keeps its best epoch."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from auditor._data import Data, Fields
from auditor._devices import choose_device
from auditor._errors import AuditError, unknown_name
from auditor._nets.checkpoint import Checkpoint
from auditor._nets.pooled import ENCODERS, PAD, PooledClassifier, PooledSettings
from auditor._nets.vocabulary import Vocabulary, count_vocabulary
from auditor._progress import Progress
from auditor._seeds import generator
from auditor._training.corpus import Labelled, read_corpus

BATCH = 32
MAX_VOCABULARY = 50_000
_BATCHES_SORTED_TOGETHER = 20


@dataclass(frozen=True)
class Recipe:
    architecture: str
    settings: PooledSettings = field(default_factory=PooledSettings)
    epochs: int = 5
    max_length: int = 1024
    min_count: int = 2
    seed: int = 0
    device: str = "auto"


@dataclass(frozen=True)
class _Encoded:
    ids: list[Tensor]
    classes: Tensor


def train(data: Data, dev: Data | None, fields: Fields, recipe: Recipe, progress: Progress) -> Checkpoint:
    if recipe.architecture not in ENCODERS:
        raise unknown_name("architecture", recipe.architecture, ENCODERS)
    device = choose_device(recipe.device)
    corpus = read_corpus(data, dev, fields, recipe.max_length, recipe.seed, progress)
    words = count_vocabulary((item.words for item in corpus.train), recipe.min_count, MAX_VOCABULARY)
    train_set, dev_set = (_encode(part, Vocabulary(words), corpus.labels) for part in (corpus.train, corpus.dev))

    rng = generator(recipe.seed, "", "training")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(rng.integers(2**62)))
        net = PooledClassifier(recipe.architecture, len(words), len(corpus.labels), recipe.settings).to(device)
    optimiser = torch.optim.Adam(net.parameters(), lr=1e-3, weight_decay=1e-5, fused=True)

    progress.begin(f"Training {recipe.architecture}", recipe.epochs * len(train_set.ids))
    best, best_epoch, best_weights = (-1.0, 0.0), 0, net.state_dict()
    # Weight decay drives the rarely seen words' moments to denormal numbers, which are very slow on a CPU.
    torch.set_flush_denormal(True)
    try:
        for epoch in range(1, recipe.epochs + 1):
            for rows in _batches(train_set, rng):
                loss = nn.functional.cross_entropy(*_run(net, train_set, rows, device))
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                progress.advance(len(rows))
            accuracy, dev_loss = _evaluate(net, dev_set, device)
            progress.say(f"Epoch {epoch}: dev accuracy {accuracy:.3f}, loss {dev_loss:.3f}")
            if (accuracy, -dev_loss) > best:
                best, best_epoch, best_weights = (accuracy, -dev_loss), epoch, copy.deepcopy(net.state_dict())
    finally:
        torch.set_flush_denormal(False)

    net.load_state_dict(best_weights)
    facts = {"seed": recipe.seed, "epochs": recipe.epochs, "best_epoch": best_epoch, "dev_accuracy": best[0]}
    facts |= {"train_records": len(corpus.train), "dev_records": len(corpus.dev)}
    return Checkpoint(
        recipe.architecture, recipe.settings, words, corpus.labels, recipe.max_length, net.cpu().eval(), facts
    )


def _encode(items: Sequence[Labelled], vocabulary: Vocabulary, labels: list[str]) -> _Encoded:
    classes = {label: number for number, label in enumerate(labels)}
    ids = [torch.tensor([vocabulary(word) for word in item.words]) for item in items]
    return _Encoded(ids, torch.tensor([classes[item.label] for item in items]))


def _batches(data: _Encoded, rng: np.random.Generator) -> Iterator[list[int]]:
    """Shuffled batches of similar lengths, which waste little on padding."""
    order = rng.permutation(len(data.ids)).tolist()
    batches = []
    for start in range(0, len(order), BATCH * _BATCHES_SORTED_TOGETHER):
        pool = sorted(order[start : start + BATCH * _BATCHES_SORTED_TOGETHER], key=lambda i: len(data.ids[i]))
        batches += [pool[first : first + BATCH] for first in range(0, len(pool), BATCH)]
    for number in rng.permutation(len(batches)):
        yield batches[number]


def _run(net: nn.Module, data: _Encoded, rows: list[int], device: torch.device) -> tuple[Tensor, Tensor]:
    ids = nn.utils.rnn.pad_sequence([data.ids[row] for row in rows], batch_first=True).to(device)
    return net(ids, ids != PAD), data.classes[rows].to(device)


@torch.no_grad()
def _evaluate(net: nn.Module, data: _Encoded, device: torch.device) -> tuple[float, float]:
    results = [_run(net, data, rows, device) for rows in _batches(data, np.random.default_rng(0))]
    logits, classes = (torch.cat(part) for part in zip(*results, strict=True))
    if not logits.isfinite().all():
        raise AuditError("Training diverged: the outputs are no longer finite. Try another --seed.")
    accuracy = (logits.argmax(-1) == classes).sum().item() / len(classes)
    return accuracy, nn.functional.cross_entropy(logits, classes).item()
