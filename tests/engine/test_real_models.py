"""Real data and real models, end to end."""

import pytest
import torch
import transformers
from support import audited, cli, rows, summary_row

import auditor

pytestmark = pytest.mark.shared_data
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


@pytest.mark.parametrize(("arch", "code"), [("bilstm", 1), ("average", 0)])
@pytest.mark.slow
def test_jain_and_wallaces_finding_on_sst(arch, code, shared, tmp_path):
    sst, model = shared / "sst2", tmp_path / "model.pt"
    assert cli("train", sst / "train.jsonl", "--dev", sst / "dev.jsonl", "--arch", arch, "-o", model).code == 0
    run = cli("check", model, sst / "test.jsonl", "--methods", "attention", "--out", tmp_path / "audit")
    assert run.code == code, run.out
    assert ("not what drives the prediction" in " ".join(run.out.split())) == (arch == "bilstm")


def audit_distilbert(shared, examples):
    data = shared / "sst2" / "dev.jsonl"
    return auditor.audit(DISTILBERT, data, methods=["attention"], checks=["erasure"], examples=examples)


@pytest.mark.hub
@pytest.mark.slow
def test_distilberts_attention_fails(shared):
    report = audit_distilbert(shared, 32)
    assert report.verdict == summary_row(report, "attention", "moved")["verdict"] == "fail"
    assert rows(report.summary, method="random", measure="win_rate")[0]["low"] < 0.5


@pytest.mark.hub
def test_distilberts_predictions_are_its_own(shared):
    report = audit_distilbert(shared, 4)
    assert len(audited(report)) == summary_row(report, "attention", "moved")["n"] == 4
    assert len(report.run["model"]["hub_revision"]) == 40
    tokenizer = transformers.AutoTokenizer.from_pretrained(DISTILBERT)
    net = transformers.AutoModelForSequenceClassification.from_pretrained(DISTILBERT)
    for example in audited(report):
        with torch.no_grad():
            chances = net(**tokenizer(example["text"], return_tensors="pt")).logits[0].softmax(-1)
        assert example["prediction"] == net.config.id2label[int(chances.argmax())]
        assert example["probability"] == pytest.approx(chances.max().item(), abs=1e-5)
