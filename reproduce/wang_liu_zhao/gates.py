"""How much attention a gated model spends on an answer, how unevenly, and by the kind of question."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from auditor._data import Fields
from auditor._nets.checkpoint import Checkpoint
from auditor._nets.rankers import WORD_GATED, Ranker
from auditor._nets.vocabulary import Vocabulary
from auditor._training.batches import padded
from auditor._training.candidates import encode_candidates, read_candidates
from auditor._training.corpus import open_texts
from auditor._util.progress import Progress

WORDS = ("who", "where", "when", "why", "how")


def gate_figures(checkpoint: Checkpoint, test: Path) -> dict[str, Any]:
    """Over all the test set's candidates: the mean gate, the gates' Gini index, and their total by question word."""
    if checkpoint.architecture not in WORD_GATED:
        return {}
    net, cpu = checkpoint.net, torch.device("cpu")
    assert isinstance(net, Ranker)
    vocabulary = Vocabulary(checkpoint.vocabulary, net.settings.buckets)
    every, totals = list[np.ndarray](), defaultdict(list)
    for question in read_candidates(open_texts(test, Fields()), checkpoint.max_length, Progress()):
        (item,) = encode_candidates([question], vocabulary)
        ids, present = padded(item.answers, cpu)
        questions = net.questions(*padded(item.questions, cpu))[item.question_of]
        weights = net.answers(net.embedding(ids), questions, present).weights
        assert weights is not None
        every += (own := [gates[real].numpy() for gates, real in zip(weights.mean(1), present, strict=True)])
        if word := next((word for word in question.questions[0] if word in WORDS), None):
            totals[word].append(np.mean([gates.sum() for gates in own]))
    by_word = {word: {"questions": len(values), "total": float(np.mean(values))} for word, values in totals.items()}
    mean, gini = float(np.mean([gates.mean() for gates in every])), float(np.mean([*map(_gini, every)]))
    return {"gates": {"mean": mean, "gini": gini, "by_word": by_word}}


def _gini(gates: np.ndarray) -> float:
    return float(np.abs(gates[:, None] - gates).mean() / (2 * gates.mean())) if gates.any() else 0.0
