"""The permutation measures, against plain loops, and the weights that the shuffled model really uses."""

from math import log

import numpy as np
import pytest
import torch
from support import audited, rows, scores
from torch import nn

import auditor
from auditor._checks.erasure import top_sizes
from auditor._util.seeds import generator
from validation.texts import IDS, tokenizer

EVERYWHERE, CAUSAL, WINDOW = (99, 99), (99, 0), (2, 2)
HEADS = 2


class Layers(nn.Module):
    """Self-attention within a reach (back, ahead), averaged over the positions. It keeps the weights that it used."""

    def __init__(self, reach, layers=2):
        super().__init__()
        torch.manual_seed(0)
        self.reach, self.used = reach, []
        self.embedding = nn.Embedding(len(IDS), 4)
        self.match = nn.Parameter(torch.randn(layers, HEADS, 4, 4))
        self.value = nn.Parameter(torch.randn(layers, HEADS, 4, 4) / 2)

    def permitted(self, length):
        ahead = torch.arange(length) - torch.arange(length)[:, None]
        return (ahead >= -self.reach[0]) & (ahead <= self.reach[1])

    def forward(self, ids, edit=lambda layer, weights: weights):
        stream = self.embedding(ids)[:, None]
        for layer, (match, value) in enumerate(zip(self.match, self.value, strict=True)):
            raw = (stream @ match @ stream.transpose(-1, -2)).tanh() * 2
            weights = edit(layer, raw.masked_fill(~self.permitted(ids.shape[1]), -torch.inf).softmax(-1))
            stream = stream + (weights @ stream @ value).sum(1, keepdim=True)
        self.used.append(weights.detach())
        return 2 * stream[:, 0, :, :2].mean(1)


class Pools(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embedding = nn.Embedding(len(IDS), 3)

    def permitted(self, length):
        return torch.ones(1, length, dtype=torch.bool)

    def forward(self, ids, edit=lambda layer, weights: weights):
        embedded = self.embedding(ids)
        weights = edit(0, (2 * embedded[:, None, None, :, 0]).softmax(-1))
        return 3 * (weights[:, 0] @ embedded[..., 1:])[:, 0]


def run(net, method, lengths):
    rng = np.random.default_rng(0)
    records = [{"text": " ".join(f"w{word}" for word in rng.permutation(300)[:length])} for length in lengths]
    model = auditor.wrap(net, tokenizer())
    return auditor.audit(model, records, methods=[method], require=[method], checks=["erasure", "permutation"])


def ids_of(words):
    return torch.tensor([[IDS[word] for word in ("[CLS]", *words, "[SEP]")]])


def priorities(key, shuffles, length):
    """The auditor's own draws; one that leaves the words in order is drawn again."""
    rng = generator(0, key, "shuffles")
    drawn = rng.random((shuffles + 1, length))
    while in_order := [number for number, row in enumerate(drawn) if sorted(row[1:-1]) == list(row[1:-1])]:
        drawn[in_order] = rng.random((len(in_order), length))
    return drawn[:-1]


def editing(net, layers, heads, priority):
    """Shuffles by `priority`, or levels if there is none. The first and last positions are special tokens."""

    def edit(layer, weights):
        edited, length = weights.clone(), weights.shape[-1]
        for query, permitted in enumerate(net.permitted(length) if layer in layers else ()):
            keys = [key for key in range(1, length - 1) if permitted[key]]
            for head in heads if keys else ():
                row = weights[0, head, query]
                moved = row[keys].mean() if priority is None else row[sorted(keys, key=priority.__getitem__)]
                edited[0, head, query, keys] = moved
        return edited

    return edit


def withdrawing(layers, heads, places):
    def edit(layer, weights):
        edited = weights.clone()
        for head in heads if layer in layers else ():
            for row in edited[0, head]:
                left = torch.tensor([0 if key - 1 in places else weight for key, weight in enumerate(row.tolist())])
                if left.any():
                    row[:] = left / left.sum()
        return edited

    return edit


@pytest.mark.parametrize(
    ("reach", "method", "layers", "heads"),
    [
        (None, "attention", [0], [0]),
        (EVERYWHERE, "attention", [1], [0, 1]),
        (EVERYWHERE, "attention:1.2", [0], [1]),
        (CAUSAL, "attention", [1], [0, 1]),
        (WINDOW, "attention", [1], [0, 1]),
        (WINDOW, "rollout", [0, 1], [0, 1]),
    ],
)
@torch.no_grad()
def test_every_measure_equals_a_plain_loop(reach, method, layers, heads):
    net = Layers(reach) if reach else Pools()
    report = run(net, method, range(2, 10))
    judged = 0
    for example in audited(report):
        words, row = example["text"].split(), example["row"]

        def odds(words=words, **options):
            return net(ids_of(words), **options)[0].double().diff()[0]

        whole = odds()
        draws = priorities(example["key"], 15 if reach else 100, len(words) + 2)
        shuffled = torch.stack([odds(edit=editing(net, layers, heads, priority)) for priority in draws])
        level = odds(edit=editing(net, layers, heads, None))

        heatmap, ties = scores(report, method, row), generator(0, example["key"], "ties").random(len(words))
        order = sorted(range(len(words)), key=lambda place: (-round(100 * heatmap[place] / heatmap.max()), ties[place]))
        hidden = [odds([words[place] for place in sorted(order[k:])]) for k in top_sizes(len(words))]
        masked = [
            odds([w if at in order[k:] else "[MASK]" for at, w in enumerate(words)]) for k in top_sizes(len(words))
        ]
        bar = max(
            min(np.mean([abs(after - whole) for after in way]) for way in (hidden, masked)) / 2,
            log(2) / 5,
            abs(whole) / 10,
        )

        taken = [odds(edit=withdrawing(layers, heads, order[:k])) for k in top_sizes(len(words))] if reach else [whole]
        moved = max((shuffled - whole).abs().mean(), np.mean([abs(after - whole) for after in taken])) > bar

        found = {entry["measure"]: entry["value"] for entry in rows(report.measurements, method=method, row=row)}
        assert found["tvd"] == pytest.approx(np.median((shuffled.sigmoid() - whole.sigmoid()).abs()), abs=1e-5)
        assert found["uniform_tvd"] == pytest.approx(float(abs(level.sigmoid() - whole.sigmoid())), abs=1e-5)
        assert found["moved"] == (bool(moved) if found["reacts"] else None)
        judged += found["reacts"]
    assert judged >= 3


@pytest.mark.parametrize("reach", [EVERYWHERE, CAUSAL, WINDOW])
def test_weights_stay_off_forbidden_positions_and_special_tokens_keep_theirs(reach):
    net = Layers(reach)
    (example,) = audited(run(net, "attention", [9]))
    (*shuffles, level) = next(weights for weights in reversed(net.used) if weights.shape == (16, HEADS, 11, 11))
    net(ids_of(example["text"].split()))
    (own,) = net.used[-1]

    for weights in (*shuffles, level):
        assert not weights[:, ~net.permitted(11)].any()
        assert not torch.allclose(weights, own, atol=1e-3)
        torch.testing.assert_close(weights[..., [0, -1]], own[..., [0, -1]])
        torch.testing.assert_close(weights.sum(-1), torch.ones(HEADS, 11))
    for weights in shuffles:
        torch.testing.assert_close(weights.sort(-1).values, own.sort(-1).values)
