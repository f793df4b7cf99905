"""Trains a ranker to score right answers above wrong ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

from auditor._core.devices import choose_device
from auditor._data import Data, Fields
from auditor._nets.checkpoint import Checkpoint
from auditor._nets.rankers import MASK, SIMILARITIES, Ranker, RankerSettings
from auditor._nets.vocabulary import Vocabulary, count_vocabulary
from auditor._stats.ranking import ranking_quality
from auditor._training.batches import padded, shuffled_batches
from auditor._training.candidates import EncodedCandidates, encode_candidates, read_candidates
from auditor._training.corpus import held_out, open_texts, remembered
from auditor._training.epochs import AfterEpoch, Course, Evaluation, best_epoch, check_finite, seeded
from auditor._training.pooled import MAX_VOCABULARY
from auditor._training.pretrained import VectorSource, starting_vectors
from auditor._util.errors import unknown_name
from auditor._util.progress import Progress

TEMPERATURE = 0.1  # of the softmax over a question's scores
# At the paper's full price, closing every gate saves more than ranking well can.
OCCAM_WEIGHT = 0.01
QUESTIONS_PER_BATCH = 16
MOST_CANDIDATES = 32  # of each kind for one question in one step, so that a pool of thousands fits in memory
LEARNING_RATE = 1e-3


@dataclass(frozen=True)
class Recipe:
    architecture: str
    similarity: str = "cosine"
    occam: bool = False
    one_direction: bool = False
    embedding_size: int | None = None  # None: the usual size, or that of narrower pretrained vectors
    hidden_size: int = RankerSettings.hidden_size
    epochs: int = 8
    max_length: int = 1024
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
    if recipe.similarity not in SIMILARITIES:
        raise unknown_name("similarity", recipe.similarity, SIMILARITIES)
    device = choose_device(recipe.device)
    dataset = open_texts(data, fields)
    every = read_candidates(dataset, recipe.max_length, progress)
    usable = [item for item in every if item.right.any() and not item.right.all()]
    if dev is None:
        usable, dev_items = held_out(
            usable, recipe.seed, "question with right and wrong answers", "questions", progress
        )
    else:
        given = read_candidates(open_texts(dev, fields, dataset.fields), recipe.max_length, progress)
        dev_items = [item for item in given if item.right.any()]
    # The vectors are frozen, so a word is worth knowing even if it is never trained on.
    words = count_vocabulary((text for item in every for text in (*item.questions, *item.answers)), 1, MAX_VOCABULARY)
    vocabulary = Vocabulary(words, RankerSettings.buckets)
    train_set, dev_set = (encode_candidates(items, vocabulary) for items in (usable, dev_items))
    facts: dict[str, Any] = {"seed": recipe.seed, "epochs": recipe.epochs}
    facts |= {"train_questions": len(train_set), "dev_questions": len(dev_set)} | remembered(dataset.fields)

    if vectors is None:
        progress.say("No --embeddings: the word vectors are random and frozen. Pretrained ones rank better.")
    text = torch.cat([ids for item in train_set for ids in item.answers])
    usual = RankerSettings.embedding_size
    start = vectors and starting_vectors(vectors, words, text, recipe.embedding_size, progress, usual)
    size = start.vectors.shape[1] if start else recipe.embedding_size or usual
    settings = RankerSettings(size, recipe.hidden_size, recipe.similarity, recipe.occam, recipe.one_direction)
    with seeded(recipe.seed, device) as rng:
        net = Ranker(recipe.architecture, len(words), settings)
        known = net.embedding.weight[: len(words)]
        if vectors and start:
            known[start.ids] = start.vectors
            facts |= {"embeddings": vectors.name, "pretrained_words": len(start.ids)}
        counts = torch.bincount(text, minlength=len(known))[: len(words)].float()
        known[MASK] = counts @ known / counts.sum()
        net.to(device)
        course = Course(
            recipe.epochs,
            len(train_set),
            lambda: shuffled_batches([0] * len(train_set), rng, QUESTIONS_PER_BATCH),
            lambda rows: _loss(net, [_thinned(train_set[row], rng) for row in rows], device),
            lambda most: _evaluate(net, dev_set, device, most),
            LEARNING_RATE,
        )
        checkpoint = Checkpoint(recipe.architecture, settings, words, [], recipe.max_length, net, facts)
        return best_epoch(checkpoint, course, progress, after_epoch)


def _thinned(item: EncodedCandidates, rng: np.random.Generator) -> EncodedCandidates:
    if len(item.answers) <= MOST_CANDIDATES:
        return item
    kinds = (np.flatnonzero(flags.numpy()) for flags in (item.right, ~item.right))
    kept = [int(place) for kind in kinds for place in rng.permutation(kind)[:MOST_CANDIDATES]]
    return EncodedCandidates(
        item.questions, [item.question_of[at] for at in kept], [item.answers[at] for at in kept], item.right[kept]
    )


def scored(net: Ranker, items: Sequence[EncodedCandidates], device: torch.device) -> tuple[Sequence[Tensor], Tensor]:
    """Each question's scores, on the CPU, and the mean Occam penalty."""
    firsts = accumulate((len(item.questions) for item in items), initial=0)
    question_of = [first + at for first, item in zip(firsts, items, strict=False) for at in item.question_of]
    questions = net.questions(*padded([ids for item in items for ids in item.questions], device))[question_of]
    ids, present = padded([ids for item in items for ids in item.answers], device)
    answers = net.answers(net.embedding(ids), questions, present)
    penalty = questions.new_zeros(())
    if net.settings.occam and answers.weights is not None:
        penalty = net.occam_penalty(questions, answers.weights, present).mean()
    return net.score(questions, answers.vectors).cpu().split([len(item.answers) for item in items]), penalty.cpu()


def _loss(net: Ranker, items: Sequence[EncodedCandidates], device: torch.device) -> Tensor:
    """Cross-entropy over each question's candidates, in the units of the score. Each question counts the same."""
    by_question, penalty = scored(net, items, device)
    surprises = [
        -(scores / TEMPERATURE).log_softmax(0)[item.right].mean()
        for scores, item in zip(by_question, items, strict=True)
    ]
    return TEMPERATURE * torch.stack(surprises).mean() + OCCAM_WEIGHT * penalty


def _evaluate(net: Ranker, items: Sequence[EncodedCandidates], device: torch.device, most: int) -> Evaluation:
    results = []
    together = min(most, max(1, QUESTIONS_PER_BATCH * MOST_CANDIDATES // max(len(item.answers) for item in items)))
    for first in range(0, len(items), together):
        batch = items[first : first + together]
        for scores, item in zip(scored(net, batch, device)[0], batch, strict=True):
            check_finite(scores)
            results.append(ranking_quality(scores.numpy(), item.right.numpy()))
    mean_ap, mrr, top_1 = np.mean(results, axis=0).tolist()
    facts = {"dev_map": mean_ap, "dev_mrr": mrr, "dev_top_1": top_1}
    return Evaluation((mean_ap, mrr), facts, in_words(facts))


def in_words(facts: dict[str, Any]) -> str:
    return "MAP {dev_map:.3f}, MRR {dev_mrr:.3f}, top-1 accuracy {dev_top_1:.3f}".format(**facts)
