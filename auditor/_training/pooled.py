"""Trains a pooled-attention classifier and keeps its best epoch."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import nn

from auditor._data import Data, Fields
from auditor._devices import choose_device
from auditor._errors import AuditError, unknown_name
from auditor._nets.checkpoint import Checkpoint
from auditor._nets.encoders import ENCODERS
from auditor._nets.pooled import ATTENTIONS, PooledClassifier, PooledSettings
from auditor._nets.vocabulary import RESERVED, count_vocabulary
from auditor._progress import Progress
from auditor._seeds import generator
from auditor._training.batches import accuracy_and_loss, encode, run_batch, shuffled_batches
from auditor._training.corpus import read_corpus
from auditor._training.pretrained import VectorSource, starting_vectors

MAX_VOCABULARY = 50_000


@dataclass(frozen=True)
class Recipe:
    architecture: str
    attention: str = "additive"
    embedding_size: int | None = None  # None: the usual size, or that of narrower pretrained vectors
    hidden_size: int = 128
    epochs: int = 5
    max_length: int = 1024
    min_count: int = 2
    seed: int = 0
    device: str = "auto"


def train(
    data: Data,
    dev: Data | None,
    fields: Fields,
    recipe: Recipe,
    progress: Progress,
    vectors: VectorSource | None = None,
    after_epoch: Callable[[int, Checkpoint], None] | None = None,
) -> Checkpoint:
    """`after_epoch` gets each epoch's number and the model, which goes on changing once it returns."""
    if recipe.architecture not in ENCODERS:
        raise unknown_name("architecture", recipe.architecture, ENCODERS)
    if recipe.attention not in ATTENTIONS:
        raise unknown_name("attention", recipe.attention, ATTENTIONS)
    device = choose_device(recipe.device)
    corpus = read_corpus(data, dev, fields, recipe.max_length, recipe.seed, progress)
    texts = (text for item in corpus.train for text in (item.words, item.pair or ()))
    words = count_vocabulary(texts, recipe.min_count, MAX_VOCABULARY)
    if len(words) == len(RESERVED):
        raise AuditError(
            f"No word occurs {recipe.min_count} times in the training data, so there is nothing to learn from. "
            "Add records, or name the right column with --text-field."
        )
    train_set, dev_set = (encode(part, words, corpus.labels) for part in (corpus.train, corpus.dev))
    facts: dict[str, Any] = {"seed": recipe.seed, "epochs": recipe.epochs}
    facts |= {"train_records": len(corpus.train), "dev_records": len(corpus.dev)}

    start = vectors and starting_vectors(vectors, words, train_set, recipe.embedding_size, progress)
    size = start.vectors.shape[1] if start else recipe.embedding_size or PooledSettings.embedding_size
    settings = PooledSettings(size, recipe.hidden_size, recipe.attention, corpus.pairs)
    rng = generator(recipe.seed, "", "training")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(rng.integers(2**62)))
        net = PooledClassifier(recipe.architecture, len(words), len(corpus.labels), settings)
    if vectors and start:
        net.embedding.weight.detach()[start.ids] = start.vectors
        facts |= {"embeddings": vectors.name, "pretrained_words": len(start.ids)}
    checkpoint = Checkpoint(recipe.architecture, settings, words, corpus.labels, recipe.max_length, net.to(device))
    optimiser = torch.optim.Adam(net.parameters(), lr=1e-3, weight_decay=1e-5, fused=True)

    progress.begin(f"Training {recipe.architecture}", recipe.epochs * len(train_set.ids))
    best, best_epoch, best_weights = (-1.0, 0.0), 0, net.state_dict()
    with _no_denormals():
        for epoch in range(1, recipe.epochs + 1):
            for rows in shuffled_batches(train_set, rng):
                loss = nn.functional.cross_entropy(*run_batch(net, train_set, rows, device))
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                progress.advance(len(rows))
            accuracy, dev_loss = accuracy_and_loss(net, dev_set, device)
            progress.say(f"Epoch {epoch}: dev accuracy {accuracy:.3f}, loss {dev_loss:.3f}")
            if after_epoch:
                after_epoch(epoch, replace(checkpoint, training=facts | {"epoch": epoch, "dev_accuracy": accuracy}))
            if (accuracy, -dev_loss) > best:
                best, best_epoch, best_weights = (accuracy, -dev_loss), epoch, copy.deepcopy(net.state_dict())

    net.load_state_dict(best_weights)
    net.cpu().eval()
    return replace(checkpoint, training=facts | {"best_epoch": best_epoch, "dev_accuracy": best[0]})


@contextmanager
def _no_denormals() -> Iterator[None]:
    """Weight decay drives the rarely seen words' moments to denormal numbers, which are very slow on a CPU."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
