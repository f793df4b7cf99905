"""A model whose right verdict follows from a table: each word has a salience, which attention reads, and a value."""

import numpy as np
import torch
from torch import nn

import auditor

FILLERS = [f"w{number}" for number in range(40)]
IDS = {word: number for number, word in enumerate(["<unk>", "bad", "good", "decoy", "spam", *FILLERS])}
FAITHFUL = {"bad": (6, -4), "good": (6, 4)}
GATE = {"methods": ["attention"], "checks": ["erasure"]}


class Planted(nn.Module):
    def __init__(self, roles=FAITHFUL, output=lambda value, ids: value):
        super().__init__()
        table = 0.1 * torch.randn(len(IDS), 2, generator=torch.Generator().manual_seed(0))
        for word, role in roles.items():
            table[IDS[word]] = torch.tensor(role)
        self.embedding, self.output = nn.Embedding.from_pretrained(table), output

    def forward(self, ids):
        salience, value = self.embedding(ids).unbind(-1)
        weights = salience.softmax(1)
        return self.output((weights * value).sum(1), ids), weights


def wrapped(*design, labels=None, **options):
    return auditor.wrap(Planted(*design), str.split, IDS, labels, **options)


def one_cue(number):
    return ["good" if number % 2 else "bad"]


def texts(count, planted=one_cue, length=14, seed=0):
    """`planted` gives each text's own words, by its number."""
    rng = np.random.default_rng(seed)
    return [
        {"text": " ".join(rng.permutation([*rng.choice(FILLERS, length), *planted(number)]))} for number in range(count)
    ]


def heatmaps(records, score_of, field="text", segment=0):
    """Rows for `attributions=`; `score_of` takes a word."""
    found = []
    for row, record in enumerate(records, 1):
        start = 0
        for word in record[field].split(" "):
            found.append({"row": row, "segment": segment, "start": start, "end": start + len(word)})
            found[-1]["score"] = float(score_of(word))
            start += len(word) + 1
    return found
