"""How much attention a gated model spends on an answer, by the kind of question."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from auditor._data import Fields
from auditor._nets.checkpoint import restore
from auditor._nets.rankers import Ranker
from auditor._nets.vocabulary import Vocabulary
from auditor._training.batches import padded
from auditor._training.candidates import encode_candidates, read_candidates
from auditor._training.corpus import open_texts
from auditor._util.progress import Progress

WORDS = ("who", "where", "when", "why", "how")


def total_attention(checkpoint_file: Path, test: Path) -> dict[str, Any]:
    """By the first of WORDS in a question: how many have it, and the mean over them of an answer's summed gates."""
    checkpoint = restore(torch.load(checkpoint_file, weights_only=True), checkpoint_file.name)
    net, cpu = checkpoint.net.eval(), torch.device("cpu")
    assert isinstance(net, Ranker)
    vocabulary = Vocabulary(checkpoint.vocabulary, net.settings.buckets)
    totals = defaultdict(list)
    for question in read_candidates(open_texts(test, Fields()), checkpoint.max_length, Progress()):
        if word := next((word for word in question.questions[0] if word in WORDS), None):
            (item,) = encode_candidates([question], vocabulary)
            ids, present = padded(item.answers, cpu)
            with torch.no_grad():
                questions = net.questions(*padded(item.questions, cpu))[item.question_of]
                gates = net.answers(net.embedding(ids), questions, present).weights
            assert gates is not None
            totals[word].append(float((gates.mean(1) * present).sum(-1).mean()))
    return {word: {"questions": len(values), "total": float(np.mean(values))} for word, values in totals.items()}
