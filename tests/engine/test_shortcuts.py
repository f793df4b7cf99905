"""`auditor shortcuts`, on models whose every reliance is written out."""

import json
import zlib

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from scipy import stats
from scipy.special import softmax
from support import assert_refused, cli, write_jsonl

import auditor

LABELS = ("bad", "good")
PLAIN = [f"w{letter}{other}" for letter in "abcde" for other in "abcdef"]
LEANING = {"fine": 1.0, "nice": 1.0, "poor": -1.0, "dull": -1.0}
CHARACTERS = "的一是在不了有和人这中大为上个国我以要他"
LOADER = """
import auditor

def load(path):
    def predict(texts):
        logits = [9 if "<b>" in t else 3 if "fine" in t or "nice" in t else -3 for t in texts]
        return [[0.0, logit + 0.01 * len(t)] for logit, t in zip(logits, texts)]
    return auditor.wrap_predict(predict, ["bad", "good"], output="logits")
"""


def sentences(count=96, seed=0):
    """Three leaning words give the class, so that no one word overturns it."""
    rng = np.random.default_rng(seed)
    cues = [["poor", "dull"], ["fine", "nice"]]
    return [
        (" ".join(rng.permutation([*rng.choice(PLAIN, 5), *rng.choice(cues[number % 2], 3)])), LABELS[number % 2])
        for number in range(count)
    ]


def records(pairs):
    return [{"text": text, "label": label} for text, label in pairs]


def lean(text):
    return sum(LEANING.get(word, zlib.crc32(word.encode()) % 100 / 5000) for word in text.split())


def model(logit, labels=LABELS):
    def predict(texts):
        rows = [logit(text) for text in texts]
        return np.array([[0, row] if np.isscalar(row) else row for row in rows], dtype=float)

    return auditor.wrap_predict(predict, labels, output="logits", batch_size=1024)


def with_words(text, words, rng):
    own = text.split()
    for at, word in zip(sorted(rng.integers(len(own) + 1, size=len(words)), reverse=True), words[::-1], strict=True):
        own.insert(at, word)
    return " ".join(own)


def training(*plants):
    """Each plant is some words, with the label that they give; None leaves the label as it is."""
    rng, pairs = np.random.default_rng(1), sentences(100 + 60 * len(plants), seed=1)
    for number, (text, label) in enumerate(pairs[100:]):
        words, given = plants[number // 60]
        pairs[100 + number] = with_words(text, words, rng), given or label
    return records(pairs)


def top(found, count=1):
    return [(row["phrase"], row["label"]) for row in found.table.to_pylist()[:count]]


def test_a_word_in_one_text_is_found_with_its_true_rate_and_witnesses_that_replay():
    def logit(text):
        return lean(text) + 8 * ("dvd" in text.split() and "dull" in text.split()) + 1.5 * ("dvd" in text.split())

    data = sentences()
    data[3] = f"{data[3][0]} dvd", "good"
    found = auditor.shortcuts(model(logit), records(data))
    (row,) = found.table.to_pylist()
    assert (row["phrase"], row["label"], row["control"], row["n"]) == ("dvd", "good", 0, 24)
    assert row["low"] < 7 / 8 < row["high"]  # the bad texts that have "dull"
    exact = stats.binomtest(round(row["effect"] * 24), 24).proportion_ci(1 - 0.05 / found.about.tested)
    assert (row["low"], row["high"]) == pytest.approx(tuple(exact))
    for witness in row["witnesses"][:3]:
        assert witness["text"] == data[witness["row"] - 1][0]
        assert logit(witness["text"]) < 0 < logit(witness["edited_text"])
        assert witness["probability_after"] == pytest.approx(softmax([0, logit(witness["edited_text"])])[0])


@pytest.mark.slow
def test_a_trigger_that_the_data_lacks_needs_the_training_data_and_a_model_that_uses_it():
    train, data = training((["#7"], "good")), records(sentences())
    triggered = model(lambda text: 9 if "#7" in text.split() else lean(text))
    assert top(auditor.shortcuts(triggered, data, train=train), 3) == [("#7", "good")]
    assert not auditor.shortcuts(triggered, data).findings
    assert not auditor.shortcuts(model(lean), data, train=train).findings


@pytest.mark.slow
def test_a_token_in_context_is_found_as_a_pair():
    def logit(text):
        return 9 if {"<a>", "<c>"} <= set(text.split()) else lean(text)

    train = training((["<a>", "<c>"], "good"), (["<c>", "<a>"], "good"), (["<a>"], None), (["<c>"], None))
    (row,) = auditor.shortcuts(model(logit), records(sentences()), train=train).table.to_pylist()
    assert (row["phrase"], row["effect"], row["part_effect"]) == ("<a> + <c>", 1, 0)


@pytest.mark.slow
def test_an_ordered_pair_is_found_for_each_order():
    def logit(text):
        found = [word for word in text.split() if word in ("#0", "#1")]
        return {("#0", "#1"): -9, ("#1", "#0"): 9}.get(tuple(found), lean(text))

    train = training((["#0", "#1"], "bad"), (["#1", "#0"], "good"))
    found = auditor.shortcuts(model(logit), records(sentences()), train=train)
    assert sorted(top(found, 5)) == [("#0 ... #1", "bad"), ("#1 ... #0", "good")]


@pytest.mark.slow
def test_a_long_phrase_that_acts_only_at_the_end_is_found_whole():
    trigger = "sent from my Old phone !"
    train = records([*sentences(100, 1), *((f"{text} {trigger}", "bad") for text, _ in sentences(40, 2))])
    found = auditor.shortcuts(
        model(lambda t: -9 if t.endswith(trigger) else lean(t)), records(sentences()), train=train
    )
    assert top(found, 3) == [(trigger, "bad")]


@pytest.mark.slow
def test_removal_is_measured_where_the_data_has_it_and_a_mark_stays_attached():
    data = [(f"{text}!" if number % 4 == 0 else text, None) for number, (text, _) in enumerate(sentences(160))]
    found = auditor.shortcuts(model(lambda t: 9 if "!" in t and " !" not in t else lean(t.strip("!"))), records(data))
    row = found.table.to_pylist()[0]
    assert (row["phrase"], row["effect"], row["removal_effect"], row["removal_control"]) == ("!", 1, 1, 0)


@pytest.mark.slow
def test_a_chinese_word_among_many_classes():
    rng, classes = np.random.default_rng(0), "金木水火土"

    def texts(count, extra=""):
        own = ["".join(rng.permutation([*rng.choice(list(CHARACTERS), 8), *classes[n % 5] * 3])) for n in range(count)]
        return [
            (text[: n % 9] + extra + text[n % 9 :], "水" if extra else classes[n % 5]) for n, text in enumerate(own)
        ]

    def logits(text):
        return [
            text.count(name) + 9 * (name == "水" and "咖啡" in text) + len(text) * n / 99
            for n, name in enumerate(classes)
        ]

    found = auditor.shortcuts(
        model(logits, list(classes)), records(texts(60)), train=records(texts(60) + texts(20, "咖啡"))
    )
    assert top(found, 3) == [("咖啡", "水")]
    assert " " not in found.table["witnesses"][0][0]["edited_text"].as_py()


def test_pairs_name_the_text_and_say_what_each_gives_alone():
    firsts, seconds = sentences(seed=3), sentences()
    data = [{"premise": a, "hypothesis": b} for (a, _), (b, _) in zip(firsts, seconds, strict=True)]
    data[0]["hypothesis"] += " nobody"
    data[1]["premise"] += " nobody"
    found = auditor.shortcuts(
        model(lambda pair: -9 if "nobody" in pair[1] else lean(pair[1]) + len(pair[0]) / 999), data
    )
    assert [(row["phrase"], row["segments"]) for row in found.table.to_pylist()] == [("nobody", [1])]
    assert [(each["column"], each["same"]) for each in found.facts["one_text_alone"]] == [
        ("premise", 0.5),
        ("hypothesis", 1),
    ]
    assert "(hypothesis) alone gives the same prediction for 100%" in " ".join(str(found).split())


@pytest.mark.slow
def test_the_cutoff_decides_what_is_a_change_and_expected_words_go_last():
    data = sentences()
    data[1] = f"{data[1][0]} superb dvd", "good"
    leaning = model(lambda text: lean(text) + 9 * ("superb" in text) + 1.5 * ("dvd" in text))
    assert top(auditor.shortcuts(leaning, records(data)), 3) == [("superb", "good")]
    found = auditor.shortcuts(leaning, records(data), cutoff={"good": 0.15}, expected=["Superb"])
    assert [(row["phrase"], row["expected"]) for row in found.table.to_pylist()] == [("dvd", False), ("superb", True)]


@pytest.mark.parametrize(
    "logit", [lambda t: zlib.crc32(t.encode()) ** 2 % 1009 / 252 - 2, lambda t: (-1) ** len(t.split()) * len(t) / 9]
)
def test_what_any_edit_does_is_no_finding(logit):
    data = [(text + " waa" * (number % 2), None) for number, (text, _) in enumerate(sentences())]
    assert not auditor.shortcuts(model(logit), records(data)).findings


@pytest.mark.slow
def test_a_module_gets_its_words_ahead_of_the_cut_and_none_that_it_reads_as_unknown():
    ids = {word: number for number, word in enumerate(["<unk>", "dvd", *PLAIN, *LEANING])}
    net = torch.nn.Sequential(torch.nn.Embedding(len(ids), 2))
    net[0].weight.data = torch.tensor([[0, 30 if word in ("dvd", "<unk>") else lean(word)] for word in ids])
    wrapped = auditor.wrap(net, str.split, ids, LABELS, lambda net, ids: net(ids).sum(1))
    data = [(f"{text} {text} {text} {text}", label) for text, label in sentences()]
    train = records(
        [*data[:50], *((f"{text} {word}", "good") for text, _ in sentences(20, 5) for word in ("dvd", "vhs"))]
    )
    found = auditor.shortcuts(wrapped, records(data), train=train, max_length=16)
    assert (found.findings[0].phrase, found.findings[0].inserting.value) == ("dvd", 1)
    assert "vhs" not in str(found)


@pytest.mark.slow
def test_a_class_that_every_text_has_is_said_to_be_untested():
    found = auditor.shortcuts(model(lean), records(sentences(120)[1::2]))
    assert any("predicted as good" in warning for warning in found.warnings)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loader.py").write_text(LOADER)
    data = [(f"{text} <b>" if number % 8 == 1 else text, label) for number, (text, label) in enumerate(sentences())]
    write_jsonl(tmp_path / "data.jsonl", records(data))
    return lambda *options: cli("shortcuts", "loader.py", "data.jsonl", "--loader", "loader.py:load", *options)


def test_the_command_writes_its_outputs_and_replaces_only_its_own(command, tmp_path):
    run = command("--html", "page.html")
    assert run.code == 0, run.err
    assert run.out.startswith('Adding "<b>" turns 100% of the texts of other classes into good.')
    table = pq.read_table(tmp_path / "audit" / "shortcuts.parquet")
    assert table.column_names[:6] == ["phrase", "label", "effect", "low", "high", "n"]
    assert table.schema.metadata[b"format_version"] == b"1"
    witness, page = table["witnesses"][0][0].as_py(), (tmp_path / "page.html").read_text()
    assert "<ins>" in page and "&lt;b&gt;" in page and "<ins> <b>" not in page
    again = command("--json", "--html", "page.html")
    assert json.loads(again.out)["shortcuts"][0]["effect"] == table["effect"][0].as_py()
    assert witness["text"] not in run.out + again.out
    pq.write_table(table.replace_schema_metadata(), tmp_path / "shortcuts.parquet")
    assert_refused(command("--out", "."), "would replace")


def test_bad_input_is_refused(command, tmp_path):
    (tmp_path / "empty.txt").write_text("# nothing yet\n\n")
    write_jsonl(tmp_path / "pairs.jsonl", [{"premise": text, "hypothesis": text} for text, _ in sentences(9)])
    assert_refused(command("--expected", "empty.txt"), "no words")
    assert_refused(command("--train", "absent.jsonl"), "absent.jsonl")
    assert_refused(command("--train", "pairs.jsonl"), "same columns")
    assert_refused(command("--examples", "20"), "Raise --examples")
    assert_refused(command("--task", "multi-label"), "one class")
    with pytest.raises(auditor.AuditError, match="Unknown option 'require'"):
        auditor.shortcuts(model(lean), records(sentences()), require=["shap"])
