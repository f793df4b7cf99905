"""Trains a pooled-attention classifier and keeps its best epoch."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from auditor._core.devices import choose_device
from auditor._data import Data, Fields
from auditor._nets.checkpoint import Checkpoint
from auditor._nets.encoders import ENCODERS
from auditor._nets.pooled import ATTENTIONS, EMBEDDING_STD, PooledClassifier, PooledSettings
from auditor._nets.vocabulary import RESERVED, count_vocabulary
from auditor._training.batches import BATCH, accuracy_and_loss, encode, inputs_of, shuffled_batches
from auditor._training.corpus import read_corpus, remembered
from auditor._training.epochs import AfterEpoch, Course, Evaluation, best_epoch, seeded
from auditor._training.faithful import logits_and_penalty
from auditor._training.pretrained import VectorSource, starting_vectors
from auditor._util.errors import AuditError, unknown_name
from auditor._util.progress import Progress

MAX_VOCABULARY = 50_000


@dataclass(frozen=True)
class Recipe:
    architecture: str
    attention: str = "additive"
    faithful: bool = False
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
    after_epoch: AfterEpoch | None = None,
) -> Checkpoint:
    if recipe.architecture not in ENCODERS:
        raise unknown_name("architecture", recipe.architecture, ENCODERS)
    if recipe.attention not in ATTENTIONS:
        raise unknown_name("attention", recipe.attention, ATTENTIONS)
    if recipe.faithful and recipe.attention == "uniform":
        raise AuditError(
            "--faithful trains the attention, and uniform attention learns nothing. Leave one of them out."
        )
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
    facts |= {"train_records": len(corpus.train), "dev_records": len(corpus.dev)} | remembered(corpus.columns)
    facts |= {"faithful": True} if recipe.faithful else {}

    text = torch.cat(train_set.ids + train_set.pair_ids)
    start = vectors and starting_vectors(vectors, words, text, recipe.embedding_size, progress)
    size = start.vectors.shape[1] if start else recipe.embedding_size or PooledSettings.embedding_size
    settings = PooledSettings(size, recipe.hidden_size, recipe.attention, corpus.pairs)
    with seeded(recipe.seed, device) as rng:
        net = PooledClassifier(recipe.architecture, len(words), len(corpus.labels), settings)
        if vectors and start:
            net.embedding.weight.detach()[start.ids] = start.vectors
            facts |= {"embeddings": vectors.name, "pretrained_words": len(start.ids)}
        elif corpus.pairs and len(words) <= size:
            # So few words need no meaning, only matching to the query, which small states hardly learn.
            net.embedding.weight.detach().div_(EMBEDDING_STD)
        net.to(device)

        def loss(rows: list[int]) -> Tensor:
            inputs, classes = inputs_of(train_set, rows, device), train_set.classes[rows].to(device)
            logits, penalty = logits_and_penalty(net, *inputs) if recipe.faithful else (net(*inputs), 0)
            return nn.functional.cross_entropy(logits, classes) + penalty

        def evaluate(most: int) -> Evaluation:
            accuracy, dev_loss = accuracy_and_loss(net, dev_set, device, min(most, BATCH))
            said = f"accuracy {accuracy:.3f}, loss {dev_loss:.3f}"
            return Evaluation((accuracy, -dev_loss), {"dev_accuracy": accuracy}, said)

        lengths = [len(ids) for ids in train_set.ids]
        course = Course(recipe.epochs, len(lengths), lambda: shuffled_batches(lengths, rng), loss, evaluate)
        checkpoint = Checkpoint(recipe.architecture, settings, words, corpus.labels, recipe.max_length, net, facts)
        return best_epoch(checkpoint, course, progress, after_epoch)
