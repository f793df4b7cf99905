"""`auditor explain --data`."""

import json
import shutil
import stat

import made_up
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tiny
from planted import texts
from support import SAMPLE_MODEL, assert_refused, audited, cli, sample_records, scores, write_jsonl

import auditor
from auditor._engine.explaining import windows

LOADER = """
import auditor, torch
from planted import IDS, Planted

class ReadsTheSixthWord(Planted):
    def forward(self, ids):
        weights = (8.0 * (torch.arange(ids.shape[1]) == 5) + self.embedding(ids)[..., 0]).softmax(1)
        return (weights * self.embedding(ids)[..., 1]).sum(1), weights

def by_position(path):
    return auditor.wrap(ReadsTheSixthWord({"bad": (0, -4), "good": (0, 4)}), str.split, IDS)

def with_rating(path):
    return auditor.wrap(Planted(), str.split, IDS, call=lambda net, ids, rating: net(ids)[0] + rating,
                        columns=["rating"])
"""


def written(folder, model, records, *options, name="heatmaps.parquet"):
    data = write_jsonl(folder / "data.jsonl", records)
    run = cli("explain", model, "--data", data, "--out", folder / name, *options)
    assert run.code == 0, run.err
    if name.endswith(".jsonl"):
        return run, [json.loads(line) for line in (folder / name).read_text().splitlines()]
    return run, pq.read_table(folder / name).to_pylist()


def own_model(folder, function):
    (folder / "loader.py").write_text(LOADER)
    (folder / "model.pt").write_text("")
    return folder / "model.pt", f"{folder}/loader.py:{function}"


def assert_as_audited(folder, model, records, methods, **options):
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    _, lines = written(folder, model, records, "--methods", methods, "--seed", 3, *flags)
    supplied = f"ours={folder}/heatmaps.parquet#{methods.split(',')[0]}"
    report = auditor.audit(
        model, folder / "data.jsonl", methods=methods, checks="erasure", seed=3, attributions=supplied, **options
    )
    assert audited(report)
    for example in audited(report):
        for method in methods.split(","):
            own = [line for line in lines if (line["row"], line["method"]) == (example["row"], method)]
            assert [line["score"] for line in own] == pytest.approx(scores(report, method, example["row"]), abs=2e-4)
        assert own[0]["probability"] == pytest.approx(example["probability"], abs=1e-5)
        read_back = scores(report, "ours", example["row"])
        assert read_back == pytest.approx(scores(report, methods.split(",")[0], example["row"]), abs=2e-4)
    assert {line["model_sha256"] for line in lines} == {report.run["model"]["sha256"]}
    return report


def test_scores_are_an_audits_and_are_read_back_with_a_cutoff(tmp_path):
    assert_as_audited(tmp_path, SAMPLE_MODEL, sample_records(5), "shap,attention,rarity", cutoff="positive=0.999")


@pytest.mark.parametrize(
    ("design", "options"),
    [
        ({}, {"explain": "second"}),
        ({"labels": ("score",)}, {}),
        ({"head": "tokens", "labels": ("O", "B-X", "I-X")}, {}),
        ({"head": "span"}, {}),
    ],
    ids=["pairs", "score", "tags", "span"],
)
def test_so_are_those_of_each_task(tmp_path, design, options):
    tiny.saved(tmp_path / "model", num_hidden_layers=1, **design)
    records = sample_records(4)
    if options or design.get("head") == "span":
        records = [{"context": each["text"], "question": "was the soup cold"} for each in records]
    assert_as_audited(tmp_path, tmp_path / "model", [each | {"label": None} for each in records], "loo", **options)


def test_so_are_those_of_a_noisy_time_series_model(tmp_path):
    model = made_up.save_retain(tmp_path / "model.pt", made_up.retain("ua"))
    assert_as_audited(tmp_path, model, made_up.stays(3), "loo,attention", samples=3)


def test_words_are_hidden_as_the_audit_chooses(tmp_path):
    model, loader = own_model(tmp_path, "by_position")
    forms = [{"text": " ".join(np.random.default_rng(n).choice(["bad", "good"], 14))} for n in range(32)]
    assert assert_as_audited(tmp_path, model, forms, "loo", loader=loader).run["used"]["hide"] == "mask"


def test_every_record_is_there_in_order_in_both_formats(tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "WINDOW_RECORDS", 3)
    given = ["the soup was cold", "the  soup was cold", "the soup was cold", "", "tender", "a b c d e f g", "tender"]
    records, options = [{"text": text} for text in given], ("--methods", "attention,loo", "--max-length", 5)
    run, lines = written(tmp_path, SAMPLE_MODEL, records, *options)
    assert written(tmp_path, SAMPLE_MODEL, records, *options, name="heatmaps.jsonl")[1] == lines
    assert [line["row"] for line in lines] == sorted(line["row"] for line in lines)
    for row, text in enumerate(given, 1):
        own = [line for line in lines if (line["row"], line["method"]) == (row, "loo")]
        if text:
            assert [text[line["start"] : line["end"]] for line in own] == text.split()[:5]
            assert {line["truncated"] for line in own} == {row == 6}
        else:
            assert [(line["start"], line["score"], line["skipped"]) for line in own] == [(None, None, "it has no text")]
    assert "for 7 records" in (said := " ".join(run.out.split())) and "1 skipped, 1 cut short" in said


def test_a_file_of_single_words_is_explained(tmp_path):
    _, lines = written(tmp_path, SAMPLE_MODEL, [{"text": "tender"}, {"text": "stale"}], "--methods", "loo")
    assert [(line["text"], line["class"]) for line in lines] == [("tender", "positive"), ("stale", "negative")]


def test_a_record_without_a_cell_that_the_model_reads_keeps_its_line(tmp_path):
    model, loader = own_model(tmp_path, "with_rating")
    records = [each | {"rating": None if n in (3, 23) else n % 3} for n, each in enumerate(texts(24, length=2))]
    _, lines = written(tmp_path, model, records, "--methods", "loo", "--loader", loader)
    assert {line["row"] for line in lines} == set(range(1, 25))
    assert [line["row"] for line in lines if line["skipped"]] == [4, 24]


@pytest.mark.parametrize("name", ["heatmaps.parquet", "heatmaps.jsonl"])
def test_an_interrupted_run_leaves_the_earlier_file_or_none(tmp_path, monkeypatch, name):
    data = write_jsonl(tmp_path / "data.jsonl", sample_records(4))
    command = ("explain", SAMPLE_MODEL, "--data", data, "--methods", "attention", "--out", tmp_path / name)
    attribute = windows.attribute

    def interrupting(probe, method, group):
        if group[0].record.row > 2:
            raise KeyboardInterrupt
        attribute(probe, method, group)

    def interrupted():
        with monkeypatch.context() as patch:
            patch.setattr(windows, "WINDOW_RECORDS", 2)
            patch.setattr(windows, "attribute", interrupting)
            assert cli(*command).code == 130
        return {path.name: path.read_bytes() for path in tmp_path.iterdir() if path != data}

    assert interrupted() == {}
    data.chmod(0o600)
    assert cli(*command).code == 0 and stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600
    whole = (tmp_path / name).read_bytes()
    assert interrupted() == {name: whole}


def test_only_our_own_heatmaps_are_replaced(tmp_path):
    data = write_jsonl(tmp_path / "data.jsonl", sample_records(2))
    pq.write_table(table := pa.table({"row": [1], "score": [0.5]}), tmp_path / "table.parquet")
    shutil.copy(data, tmp_path / "other.jsonl")
    for out, words in (
        ("data.jsonl", "would replace an input"),
        ("other.jsonl", "not a file of heatmaps"),
        ("table.parquet", "not a file of heatmaps"),
        ("heatmaps.csv", ".parquet or .jsonl"),
    ):
        assert_refused(cli("explain", SAMPLE_MODEL, "--data", data, "--methods", "loo", "--out", tmp_path / out), words)
    assert pq.read_table(tmp_path / "table.parquet") == table


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "nothing to explain"),
        (["--data", "d.jsonl", "--out", "h.jsonl"], "needs --methods"),
        (["--data", "d.jsonl", "--methods", "loo"], "--out heatmaps.parquet"),
        (["good", "--data", "d.jsonl"], "Leave one out"),
        (["d.jsonl", "--out", "h.jsonl"], "--out goes with --data"),
        (["--data", "d.jsonl", "--html", "h.html"], "--html is for one TEXT"),
        (["--data", "d.jsonl", "--methods", "rollout", "--out", "h.jsonl"], "no self-attention layers"),
    ],
)
def test_bad_input_is_refused(tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    write_jsonl(tmp_path / "d.jsonl", sample_records(2))
    assert_refused(cli("explain", SAMPLE_MODEL, *arguments), words)
    assert [path.name for path in tmp_path.iterdir()] == ["d.jsonl"]


def test_a_text_that_names_a_file_gets_a_hint_that_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "texts.txt").write_text("the soup was cold\nthe lamb was tender\n")
    run = cli("explain", SAMPLE_MODEL, "texts.txt", "--methods", "attention")
    assert run.code == 0 and cli("explain", SAMPLE_MODEL, *run.err.partition("give ")[2].split()).code == 0
    assert set(pq.read_table("heatmaps.parquet")["row"].to_pylist()) == {1, 2}
