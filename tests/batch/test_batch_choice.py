"""What a batch needs in order to pick a checkpoint: accuracy on the whole data, each model once, and the reports."""

import json
from pathlib import Path

import pytest
import tiny
import torch
from batch_support import QUICK, run_without_workers, summary, write_checkpoint, write_data
from support import assert_refused, cli, sample_records, write_jsonl

from auditor import Report
from auditor._batch import running
from auditor._engine import accuracy


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(running, "run_locally", run_without_workers)


def batch(*options):
    return cli("batch", "run", "--data", "data.jsonl", *QUICK, "--examples", 2, *options)


def test_a_trainers_final_model_counts_once_and_accuracy_is_that_of_every_record():
    net = tiny.saved(Path("run"))
    net.save_pretrained("run/checkpoint-9", max_shard_size="10KB")  # the same weights in other bytes
    records = [*sample_records(20), *sample_records(3), {"text": "good", "label": "positive"}]
    write_jsonl(Path("data.jsonl"), [*records, {"text": "it has no label"}])
    said = " ".join(batch().out.split())
    assert "of 1 checkpoint," in said and "final is the same model as checkpoint-9, and is counted once." in said
    assert set(summary(Path("audit"))["checkpoint"].to_pylist()) == {"run/checkpoint-9"}

    tokenizer = tiny.tokenizer()
    with torch.no_grad():
        outputs = [net(**tokenizer(record["text"], return_tensors="pt")).logits.argmax() for record in records]
    right = [net.config.id2label[int(at)] == record["label"] for at, record in zip(outputs, records, strict=True)]
    assert Report.load("audit/checkpoint-9").further_tables["accuracy"]["right"].to_pylist() == right
    assert f"{sum(right) / 24:.1%}" in said and "on all 24 labelled records" in said


def test_a_copy_goes_by_the_name_with_a_number_and_a_cap_on_accuracy_is_said(monkeypatch):
    monkeypatch.setattr(accuracy, "MOST_RECORDS", 20)
    write_data(Path("data.jsonl"), 30)
    for name, seed in {"best": 1, "epoch-1": 0, "epoch-2": 1}.items():
        write_checkpoint(Path("run", f"{name}.pt"), seed)
    said = " ".join(batch().out.split())
    assert "best.pt is the same model as epoch-2.pt" in said and "20 labelled records of the 30 in the data" in said
    printed = json.loads(batch("--json").out)
    assert [each["checkpoint"] for each in printed["checkpoints"]] == ["run/epoch-1.pt", "run/epoch-2.pt"]
    assert printed["copies"] == {"run/best.pt": "run/epoch-2.pt"}


def test_the_page_holds_texts_only_for_those_who_may_read_them():
    write_checkpoint(Path("run/a.pt"), 0)
    write_data(Path("data.jsonl"), 4).chmod(0o600)
    batch("--html", "with.html", "--markdown", "comment.md")
    assert "good bad" in Path("with.html").read_text() and not Path("with.html").stat().st_mode & 0o077
    cli("report", "audit", "--no-text", "--html", "without.html")
    assert "good bad" not in Path("without.html").read_text() + Path("comment.md").read_text()


def test_a_card_is_for_one_model():
    write_checkpoint(Path("run/a.pt"), 0)
    write_data(Path("data.jsonl"), 4)
    assert_refused(batch("--card", "card.md"), "auditor report")
    assert not Path("audit").exists()
    batch()
    assert_refused(cli("report", "audit", "--card", "card.md"), "auditor report")
    cli("report", "audit/a", "--card", "card.md")
    assert Path("card.md").read_text()
