"""`auditor train`, as a user runs it."""

import random

import pytest
import torch
from support import (
    SAMPLE_DATA,
    SAMPLE_MODEL,
    assert_refused,
    audited,
    cli,
    rows,
    sample_records,
    summary_row,
    write_jsonl,
)

import auditor

SMALL = ("--embedding-size", 16, "--hidden-size", 16)
CHEAP = {"require": ["gradient"], "methods": ["attention"], "checks": ["erasure"], "examples": "all"}
FILLER = [f"w{number}" for number in range(20)]


def cued(count, seed=0):
    """One word decides the label."""
    rng = random.Random(seed)
    records = []
    for _ in range(count):
        words, label = rng.choices(FILLER, k=rng.randint(3, 8)), rng.choice(["good", "bad"])
        words.insert(rng.randint(0, len(words)), label)
        records.append({"text": " ".join(words), "label": label})
    return records


def questions(count, seed=0):
    """Neither text tells the answer without the other."""
    rng = random.Random(seed)
    records = []
    for _ in range(count):
        facts = {"colour": rng.choice(["red", "blue"]), "animal": rng.choice(["cat", "dog"])}
        words, asked = [*facts.values(), *rng.choices(FILLER, k=5)], rng.choice(list(facts))
        rng.shuffle(words)
        records.append({"context": " ".join(words), "question": f"which {asked}", "label": facts[asked]})
    return records


@pytest.fixture
def train(tmp_path):
    def run(records, *options, arch="average", epochs=1, name="model.pt"):
        data = write_jsonl(tmp_path / "train.jsonl", records)
        return cli("train", data, "--arch", arch, "--epochs", epochs, *SMALL, "-o", tmp_path / name, *options)

    return run


def saved(path):
    return torch.load(path, weights_only=True)


def same_weights(one, other):
    return all(torch.equal(tensor, saved(other)["weights"][name]) for name, tensor in saved(one)["weights"].items())


def accuracy(report):
    return sum(row["label"] == row["prediction"] for row in audited(report)) / len(audited(report))


@pytest.mark.parametrize(("arch", "attention"), [("bilstm", "additive"), ("cnn", "dot"), ("average", "uniform")])
@pytest.mark.one_in(3)
def test_it_learns_and_the_checkpoint_describes_itself(train, tmp_path, arch, attention):
    run = train(cued(800), "--attention", attention, arch=arch, epochs=6)
    assert run.code == 0 and "Saved" in run.out and "Epoch 6" in run.err
    content = saved(tmp_path / "model.pt")
    assert (content["format"], content["format_version"], content["architecture"]) == ("auditor-checkpoint", 1, arch)
    assert content["settings"] == {"embedding_size": 16, "hidden_size": 16, "attention": attention, "pairs": False}
    assert content["labels"] == ["bad", "good"]
    assert set(content["vocabulary"]) == {"<pad>", "<unk>", "good", "bad", *FILLER}
    assert not content["weights"]["embedding.weight"][0].any()
    report = auditor.audit(tmp_path / "model.pt", cued(64, seed=1), **CHEAP)
    assert accuracy(report) > 0.9
    if attention == "uniform":
        assert summary_row(report, "attention", "win_hiding")["value"] < 2 / 3


@pytest.mark.parametrize("arch", ["bilstm", "cnn", "average"])
@pytest.mark.one_in(3)
def test_a_pair_model_uses_both_texts(train, tmp_path, arch):
    run = train(questions(1000), "--embedding-size", 64, "--hidden-size", 64, arch=arch, epochs=5)
    assert "attention runs over 'context', given 'question'" in run.err
    assert {"which", "colour"} <= set(saved(tmp_path / "model.pt")["vocabulary"])
    report = auditor.audit(tmp_path / "model.pt", questions(64, seed=1), **CHEAP)
    assert accuracy(report) > 0.9  # either text alone gives a half
    assert "which" not in {unit["text"] for unit in rows(report.attributions, method="attention")}


def test_a_pair_model_refuses_single_texts(train, tmp_path):
    train(questions(40))
    assert_refused(cli("check", tmp_path / "model.pt", SAMPLE_DATA, "--out", tmp_path / "audit"), "two texts")


def test_named_columns(train, tmp_path):
    records = [{"a": record["question"], "b": record["context"], "c": record["label"]} for record in questions(40)]
    run = train(records, "--text-field", "b", "--pair-field", "a", "--label-field", "c")
    assert "attention runs over 'b', given 'a'" in run.err
    assert saved(tmp_path / "model.pt")["labels"] == ["blue", "cat", "dog", "red"]


@pytest.mark.parametrize("make", [cued, questions])
def test_the_seed_and_the_content_fix_the_model(train, tmp_path, make):
    records, before = make(100), torch.random.get_rng_state()
    train(records, arch="bilstm", name="first.pt")
    train(records[::-1], arch="bilstm", name="reversed.pt")
    train(records, "--seed", 1, arch="bilstm", name="reseeded.pt")
    assert (tmp_path / "first.pt").read_bytes() == (tmp_path / "reversed.pt").read_bytes()
    assert not same_weights(tmp_path / "first.pt", tmp_path / "reseeded.pt")
    assert torch.equal(before, torch.random.get_rng_state())


def test_every_epoch_is_kept_and_the_best_is_saved(train, tmp_path):
    # The dev labels are the opposite ones, so that the best epoch is not the last.
    opposite = [{**record, "label": "good" if record["label"] == "bad" else "bad"} for record in cued(100, seed=1)]
    dev, series = ("--dev", write_jsonl(tmp_path / "dev.jsonl", opposite)), tmp_path / "new" / "series"
    assert train(cued(400), *dev, "--keep-epochs", series, epochs=4).code == 0
    assert sorted(path.name for path in series.iterdir()) == [f"epoch-{number}.pt" for number in (1, 2, 3, 4)]
    facts = [saved(series / f"epoch-{number}.pt")["training"] for number in (1, 2, 3, 4)]
    assert [entry["epoch"] for entry in facts] == [1, 2, 3, 4]
    best = max(facts, key=lambda entry: entry["dev_accuracy"])["epoch"]
    assert best == saved(tmp_path / "model.pt")["training"]["best_epoch"] < 4
    assert same_weights(tmp_path / "model.pt", series / f"epoch-{best}.pt")
    assert not same_weights(series / "epoch-3.pt", series / "epoch-4.pt")
    report = auditor.audit(series / "epoch-2.pt", opposite, **CHEAP)
    assert accuracy(report) == pytest.approx(facts[1]["dev_accuracy"])

    train(cued(400), *dev, epochs=4, name="plain.pt")
    assert same_weights(tmp_path / "model.pt", tmp_path / "plain.pt")
    assert_refused(train(cued(400), "--keep-epochs", series, epochs=3), "epoch-4.pt", "longer run")
    assert_refused(train(cued(400), "--keep-epochs", tmp_path, name="epoch-1.pt"), "another file name")


def test_what_is_left_out_or_cut_is_counted(train, tmp_path):
    odd = [{"context": "", "question": "a"}, {"context": "a", "question": " "}, {"context": "a " * 9, "question": "b"}]
    records = [*questions(40), *({**record, "label": "cat"} for record in odd), {"context": "a", "question": "b"}]
    run = train(records, "--max-length", 8)
    for what in ("with no text left out", "with no second text left out", "with no label left out", "cut to 8 words"):
        assert f"1 of the records {what}" in run.err
    facts = saved(tmp_path / "model.pt")["training"]
    assert facts["train_records"] + facts["dev_records"] == 41


def test_copies_of_a_held_out_text_are_not_trained_on(train, tmp_path):
    train(cued(30) * 7)
    assert saved(tmp_path / "model.pt")["training"]["dev_records"] == 3 * 7


@pytest.mark.parametrize(
    ("labels", "classes", "said"),
    [
        ([10, 9, 2], ["2", "9", "10"], "to predict 'label'"),
        (["good", "Good", "good.", "bad"], ["Good", "bad"], "label 'good.', and are counted as 'Good'"),
        (["yes", "no", "-"], ["no", "yes"], "20 of the training records are marked as unlabelled, and are left out"),
        ([0, 1, 2, -1], ["0", "1", "2"], "unlabelled, and are left out"),
        ([1, -1], ["-1", "1"], ""),
        ([-2, -1, 0, 1], ["-2", "-1", "0", "1"], ""),
        (["+", "-"], ["+", "-"], ""),
    ],
)
def test_the_classes_that_labels_stand_for(train, tmp_path, labels, classes, said):
    run = train([{**record, "label": labels[number % len(labels)]} for number, record in enumerate(cued(60))])
    assert saved(tmp_path / "model.pt")["labels"] == classes
    assert said in run.err


@pytest.mark.parametrize(
    ("records", "options", "words"),
    [
        (cued(20), ["--arch", "lstm"], ["Did you mean 'bilstm'"]),
        (cued(20), ["--attention", "doot"], ["Did you mean 'dot'"]),
        (cued(20), ["--device", "abacus"], ["abacus"]),
        (cued(20), ["--dev", "absent.jsonl"], ["absent.jsonl"]),
        (cued(20), ["--dev", SAMPLE_DATA], ["dev data has a label that is no class"]),
        (questions(20), ["--dev", SAMPLE_DATA], ["pairs of texts"]),
        (cued(20), ["-o", SAMPLE_DATA / "model.pt"], ["not a folder"]),
        (cued(20), ["--keep-epochs", SAMPLE_DATA], ["not a folder", "--keep-epochs"]),
        ([{**record, "label": "good"} for record in cued(20)], [], ["two classes"]),
        ([{**record, "label": f"id{n}"} for n, record in enumerate(cued(50))], [], ["--label-field"]),
        ([{**record, "label": ["a", "b"]} for record in cued(20)], [], ["several labels"]),
        ([{"text": record["text"]} for record in cued(20)], [], ["--label-field"]),
        ([{"text": "a b", "label": label} for label in "xyxy"], [], ["one distinct text"]),
        ([{"text": f"a{n} b{n}", "label": n % 2} for n in range(20)], [], ["No word occurs 2 times"]),
    ],
)
def test_bad_input_is_refused_before_any_training(train, tmp_path, records, options, words):
    run = train(records, *options)
    assert_refused(run, *words)
    assert "Epoch" not in run.err and not (tmp_path / "model.pt").exists()


def test_the_data_is_never_overwritten(train, tmp_path):
    assert_refused(train(cued(20), name="train.jsonl"), "an input")
    assert len((tmp_path / "train.jsonl").read_text().splitlines()) == 20


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format_version": 4, "settings": "a new layout"}, ["format version 4", "Upgrade"]),
        ({"weights": {}}, ["damaged"]),
        ({"vocabulary": ["<pad>", "<unk>"]}, ["damaged"]),
        ({"architecture": "mamba"}, ["'mamba'", "Upgrade"]),
        ({"settings": {"attention": "sparse"}}, ["'sparse'", "Upgrade"]),
        ({"max_length": "long"}, ["damaged"]),
    ],
)
def test_a_checkpoint_that_cannot_be_read_is_refused(tmp_path, change, words):
    torch.save(saved(SAMPLE_MODEL) | change, tmp_path / "model.pt")
    assert_refused(cli("check", tmp_path / "model.pt", SAMPLE_DATA, "--out", tmp_path / "audit"), "model.pt", *words)


def test_a_checkpoint_with_no_pairs_setting_reads_one_text(tmp_path):
    content = saved(SAMPLE_MODEL)
    content["settings"].pop("pairs", None)
    torch.save(content, tmp_path / "model.pt")
    assert accuracy(auditor.audit(tmp_path / "model.pt", sample_records(16), **CHEAP)) > 0.8


@pytest.mark.shared_data
@pytest.mark.slow
def test_unspaced_chinese(shared, tmp_path):
    data, model = shared / "waimai", tmp_path / "model.pt"
    sizes = ["--embedding-size", 32, "--hidden-size", 32, "--epochs", 3]
    assert cli("train", data / "train.jsonl", "--arch", "average", *sizes, "-o", model).code == 0
    assert {"好", "难", "吃"} <= set(saved(model)["vocabulary"])
    report = auditor.audit(model, data / "test.jsonl", **CHEAP | {"examples": 128})
    assert accuracy(report) > 0.75
    assert report.run["sample"]["unknown_share"] < 0.05
