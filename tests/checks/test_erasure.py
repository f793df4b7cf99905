"""The erasure measures, against plain loops over a model small enough to write out."""

import json
from math import ceil, exp, log
from statistics import mean

import numpy as np
import pytest
import torch
from support import audited, rows, scores
from torch import nn

import auditor
from auditor._checks.erasure import top_sizes
from auditor._util.seeds import generator

WORDS = 60
OF_CAUSES = ("shown", "stands_out", "decided")  # tests/engine/test_gate.py has those


class Attends(nn.Module):
    """A word's embedding is its attention score, then its logits."""

    def __init__(self, table):
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(torch.tensor(table, dtype=torch.float32))

    def forward(self, ids):
        embedded = self.embedding(ids)
        return (embedded[..., :1].softmax(1) * embedded[..., 1:]).sum(1)


def run(table, texts, **options):
    model = auditor.wrap(Attends(table), str.split, int, task="score" if len(table[0]) == 2 else None)
    records = [{"text": " ".join(map(str, text))} for text in texts]
    return auditor.audit(model, records, examples="all", checks=["erasure"], **({"methods": ["attention"]} | options))


def measured(report, method, row):
    found = rows(report.measurements, check="erasure", method=method, row=row)
    return {entry["measure"]: entry["value"] for entry in found if entry["measure"] not in OF_CAUSES}


def softmax(numbers):
    return [exp(number) / sum(map(exp, numbers)) for number in numbers]


def probabilities(table, text, kept, hide):
    vectors = [table[word] * (place in kept) for place, word in enumerate(text) if place in kept or hide == "mask"]
    weights = softmax([vector[0] for vector in vectors])
    return softmax(sum(weight * vector[1:] for weight, vector in zip(weights, vectors, strict=True)))


def by_loops(table, text, heatmap, key, signed, hide):
    places = set(range(len(text)))
    whole = probabilities(table, text, places, hide)
    target = whole.index(max(whole))
    odds = log(whole[target] / (1 - whole[target]))
    reaction = max(log(2), abs(odds) / 2)

    ties, shuffler = generator(0, key, "ties").random(len(text)), generator(0, key, "random orders")
    orders = [sorted(places, key=lambda place: (-round(100 * heatmap[place] / max(abs(heatmap))), ties[place]))]
    orders += [shuffler.permutation(len(text)).tolist() for _ in range(4)]
    sizes = sorted({min(len(text) - 1, ceil(len(text) * percent / 100)) for percent in (5, 10, 20, 30, 50)})
    hidden = [[probabilities(table, text, set(order[k:]), hide) for k in sizes] for order in orders]
    kept = [[probabilities(table, text, set(order[:k]), hide) for k in sizes] for order in orders]

    def drop(after):
        return whole[target] - after[target]

    def shift(after):
        return abs(log(after[target] / (1 - after[target])) - odds)

    def effect(after, forgiven=False):
        tvd = sum(abs(p - q) for p, q in zip(whole, after, strict=True)) / 2
        return drop(after) if signed else tvd + forgiven * min(0, drop(after))

    def beats(first, second):
        return 0.5 if abs(first - second) <= 1e-5 else float(first > second)

    lost, left = ([mean(map(drop, afters)) for afters in way] for way in (hidden, kept))
    values = {"comprehensiveness": lost[0], "sufficiency": left[0]}
    values["gain"] = (lost[0] - mean(lost[1:]) + mean(left[1:]) - left[0]) / 2
    largest = max(shift(after) for afters in hidden + kept for after in afters)
    if largest < reaction or odds + log(len(whole) - 1) < log(2):
        return values | {"reacts": 0, "win_hiding": None, "win_keeping": None, "win_rate": None}

    needed = [lost[n] >= max(map(abs, lost)) / 2 and mean(map(shift, hidden[n])) > reaction / 5 for n in range(5)]
    hiding = [mean(map(effect, afters)) for afters in hidden]
    keeping = [mean(effect(after, needed[n]) for after in kept[n]) for n in range(5)]
    wins = (
        mean(beats(hiding[0], other) for other in hiding[1:]),
        mean(beats(other, keeping[0]) for other in keeping[1:]),
    )
    return values | {"reacts": 1, "win_hiding": wins[0], "win_keeping": wins[1], "win_rate": mean(wins)}


@pytest.mark.parametrize(("classes", "hide"), [(2, "delete"), (3, "delete"), (3, "mask")])
def test_every_measure_equals_a_plain_loop(classes, hide):
    rng = np.random.default_rng(classes)
    table = rng.normal(0, 1.5, (WORDS, 1 + classes))
    texts = [rng.integers(1, WORDS, length).tolist() for length in range(2, 26)]
    report = run(table, texts, methods=["attention", "loo"], hide=hide)
    reactions = set()
    for example in audited(report):
        for method in ("attention", "loo", "random"):
            row = example["row"]
            expected = by_loops(
                table, texts[row - 1], scores(report, method, row), example["key"], method == "loo", hide
            )
            assert measured(report, method, row) == pytest.approx(expected, abs=1e-5), (row, method)
            reactions.add(expected["reacts"])
    assert reactions == {0, 1}


@pytest.mark.parametrize(("units", "sizes"), [(2, [1]), (3, [1, 2]), (10, [1, 2, 3, 5]), (100, [5, 10, 20, 30, 50])])
def test_the_sizes_erased(units, sizes):
    assert top_sizes(units) == sizes


def one_cue(cue, others=(0, 0, 0)):
    """Word 1 is the cue, at a different place in each text."""
    table = np.array([others] * WORDS, dtype=float)
    table[1] = cue
    return table, [np.roll(np.arange(1, 13), places).tolist() for places in range(12)]


def values(report, measure, method="attention"):
    return [entry["value"] for entry in rows(report.measurements, method=method, measure=measure)]


def test_a_wobble_in_a_confident_prediction_is_no_reaction():
    # Without the cue the log-odds go from 8 to 6, or from 3 to 1.
    assert set(values(run(*one_cue((20, 0, 8), others=(0, 0, 6))), "reacts")) == {0}
    assert set(values(run(*one_cue((20, 0, 3), others=(0, 0, 1))), "reacts")) == {1}


def test_a_prediction_near_even_odds_does_not_react():
    assert set(values(run(*one_cue((20, 0, 0.6), others=(0, 0, -3))), "reacts")) == {0}
    assert set(values(run(*one_cue((20, 0, 0.8), others=(0, 0, -3))), "reacts")) == {1}


@pytest.mark.parametrize("cue", [(1, 0, 4), (1, 4), (1, -4)], ids=["classes", "high score", "low score"])
def test_a_diluted_cue_loses_nothing_by_being_kept_alone(cue):
    report = run(*one_cue(cue, others=(0,) * len(cue)))
    assert min(values(report, "win_keeping")) >= 0.5
    assert mean(values(report, "win_keeping")) > 0.85


def test_differences_that_no_reader_could_see_do_not_rank_words(tmp_path):
    table, texts = one_cue((20, 0, 4))

    def comprehensiveness(cue_score):
        """Word 2 has the top score; the cue is second, by a hair or visibly."""
        entries = []
        for row, text in enumerate(texts, 1):
            for word, score in ((2, 1), (1, cue_score)):
                start = sum(len(str(before)) + 1 for before in text[: text.index(word)])
                entries.append(json.dumps({"row": row, "start": start, "end": start + 1, "score": score}))
        (tmp_path / "heatmaps.jsonl").write_text("\n".join(entries))
        report = run(table, texts, attributions=tmp_path / "heatmaps.jsonl")
        return values(report, "comprehensiveness", "custom")

    assert comprehensiveness(0.004) == comprehensiveness(0)
    assert mean(comprehensiveness(0.02)) > mean(comprehensiveness(0)) + 0.1
