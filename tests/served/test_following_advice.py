"""Doing what a message about the model says leads to an audit. tests/data/test_advice.py has those about files."""

import planted
import pytest
import tiny
import torch
from planted import GATE, IDS
from support import SAMPLE_DATA, SAMPLE_MODEL, audited, sample_records

import auditor

TEXTS = [record["text"] for record in sample_records(4)]
PAIRS = [{"question": "was it good", "context": text} for text in TEXTS]


def saved(folder, damage=lambda folder: None, **options):
    tiny.saved(folder / "model", **options)
    tiny.saved(folder / "base", **options)
    damage(folder / "model")
    return folder / "model"


def without(*patterns):
    return lambda folder: [file.unlink() for pattern in patterns for file in folder.glob(pattern)]


def bare_tagger(folder):
    tiny.saved(folder / "base")
    torch.save(tiny.model(head="tokens", labels=("NOUN", "VERB")).state_dict(), folder / "tagger.pt")
    return folder / "tagger.pt"


def limited(shortest, longest):
    def output(value, ids):
        return value + ids.unfold(1, shortest, 1)[:, 0, 0] * 0 + torch.zeros(longest + 1)[ids.shape[1]]

    return planted.wrapped(planted.FAITHFUL, output)


BASE = {"base": "base"}
# The model, the data, what is given at first, the advice, and what following it gives.
CASES = {
    "no tokenizer": (lambda at: saved(at, without("tokenizer*")), TEXTS, {}, "--base", BASE),
    "no config": (lambda at: saved(at, without("config.json")), TEXTS, {}, "--base", BASE),
    "broken tokenizer": (
        lambda at: saved(at, lambda own: (own / "tokenizer.json").write_text("{")),
        TEXTS,
        {},
        "--base",
        BASE,
    ),
    "a tagger's weights": (bare_tagger, TEXTS, BASE, "--task tokens", BASE | {"task": "tokens"}),
    "no room": (saved, TEXTS, {"max_length": 2}, "Raise it", {"max_length": 8}),
    "a span's words deleted": (
        lambda at: saved(at, head="span"),
        PAIRS,
        {"hide": "delete"},
        "--hide mask",
        {"hide": "mask"},
    ),
    "a long question": (
        lambda at: saved(at, head="span"),
        PAIRS,
        {"max_length": 6},
        "Raise --max-length",
        {"max_length": 12},
    ),
    "a wide stride": (
        lambda at: saved(at, head="span"),
        PAIRS,
        {"max_length": 10, "stride": 8},
        "Lower --stride",
        {"max_length": 10, "stride": 1},
    ),
    "a cutoff on a score": (
        lambda at: saved(at, labels=("s",)),
        TEXTS,
        {"cutoff": "1=0.2"},
        "--task classes",
        {"cutoff": "1=0.2", "task": "classes"},
    ),
    "pairs for one text": (lambda _: SAMPLE_MODEL, PAIRS, {}, "--text-field", {"text_field": "context"}),
    "a base for a checkpoint": (lambda _: SAMPLE_MODEL, SAMPLE_DATA, BASE, "Leave it out", {}),
    "a task for a checkpoint": (lambda _: SAMPLE_MODEL, SAMPLE_DATA, {"task": "score"}, "--task", {"task": "classes"}),
    "short inputs": (lambda _: limited(3, 99), planted.texts(4), {"hide": "delete"}, "--hide mask", {"hide": "mask"}),
    "long inputs": (lambda _: limited(1, 20), planted.texts(4, length=30), {}, "--max-length", {"max_length": 20}),
    "the other text": (
        lambda _: planted.wrapped(call=lambda net, ids, pair_ids: net(ids)),
        [{"context": "w1 good", "question": "w2 w3"}],
        {"explain": "both"},
        "--explain first",
        {"explain": "first"},
    ),
    "an output for each word": (
        lambda _: auditor.wrap(torch.nn.Embedding(len(IDS), 3), str.split, IDS),
        planted.texts(4),
        {},
        "--task",
        {"task": "tokens"},
    ),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.one_in(4)
def test_following_the_advice_gives_an_audit(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build, data, first, advice, following = CASES[case]
    model = build(tmp_path)
    with pytest.raises(auditor.AuditError, match=advice):
        auditor.audit(model, data, examples=4, **first, **GATE)
    assert audited(auditor.audit(model, data, examples=4, **following, **GATE))


def test_the_examples_that_are_promised_are_there():
    data = planted.texts(200, lambda number: ["good" if number % 4 else "bad"])
    report = auditor.audit(planted.wrapped(), data, only_class="0", examples=10, **GATE)
    assert 25 <= report.run["sample"]["available"] <= 100
