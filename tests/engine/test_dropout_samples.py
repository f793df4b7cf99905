"""`--samples` on an ordinary model."""

import copy

import numpy as np
import pytest
import tiny
import torch
from support import SAMPLE_DATA, SAMPLE_MODEL, assert_refused, cli, rows, sample_records, summary_row
from torch import nn

import auditor

IDS = {word: number for number, word in enumerate(["<pad>", "steady", "shaky", *(f"w{n}" for n in range(30))])}
RECORDS = [
    {"text": f"{('steady', 'shaky')[number % 3 == 0]} w{number} w{(number + 1) % 30}", "label": int(number % 3 > 0)}
    for number in range(30)
]
LOO = {"methods": "loo,gradient", "require": "loo", "examples": 4}


class TwoPaths(nn.Module):
    """Both cues give a logit of 2. That of `shaky` goes through dropout."""

    def __init__(self):
        super().__init__()
        table = torch.zeros(len(IDS), 2)
        table[1, 0] = table[2, 1] = 2
        self.embedding, self.norm, self.dropout = (
            nn.Embedding.from_pretrained(table),
            nn.BatchNorm1d(2),
            nn.Dropout(0.5),
        )

    def forward(self, ids):
        steady, shaky = self.norm(self.embedding(ids).sum(1)).unbind(-1)
        return steady + self.dropout(shaky)


def test_samples_come_from_dropout_and_abstaining_on_their_spread_removes_the_errors():
    net = TwoPaths()
    before = copy.deepcopy(net.state_dict()), torch.get_rng_state()
    report = auditor.audit(auditor.wrap(net, str.split, IDS), RECORDS, samples=400, **LOO)
    assert net.training and torch.equal(before[1], torch.get_rng_state())
    assert all(torch.equal(values, before[0][name]) for name, values in net.state_dict().items())

    high = torch.tensor(4.0).sigmoid().item()
    for row in report.predictions.to_pylist():
        expected = (0.881, 0) if row["label"] == "1" else ((0.5 + high) / 2, (high - 0.5) / 2)
        assert (row["probability"], row["spread"]) == pytest.approx(expected, abs=0.04)
    assert summary_row(report, "model", "error_rate_at_30")["value"] == pytest.approx(1 / 21)
    for cell in rows(report.attributions, method="loo"):
        assert cell["score"] == pytest.approx(2 * (cell["unit"] == 0), abs=1e-3)  # with dropout off, as it is served
        assert cell["spread"] == pytest.approx(2 * (cell["text"] == "shaky"), abs=0.1)
    assert summary_row(report, "loo", "correlation")["value"] == pytest.approx(1)
    assert "abstention" not in report.run["design"]["skipped"]


@pytest.mark.parametrize("family", ["bert", "gpt2"])
@pytest.mark.slow
def test_a_transformers_samples_repeat_in_any_order_and_leave_the_other_checks_as_they_were(family):
    model, records = (
        auditor.wrap(tiny.model(family), tiny.tokenizer(family), labels=["negative", "positive"]),
        sample_records(4),
    )
    options = {"methods": "attention,gradient", "checks": "stability,abstention"}
    first, again = (auditor.audit(model, each, samples=4, **options) for each in (records, records[::-1]))
    assert first.summary == again.summary
    assert all(
        row["spread"] > 0 for row in first.predictions.to_pylist() + rows(first.attributions, method="attention")
    )
    assert 0 < summary_row(first, "attention", "correlation")["value"] < 1
    plain = auditor.audit(model, records, **options)
    assert plain.measurements == first.measurements
    assert "--samples" in summary_row(plain, "attention", "correlation")["reason"]


@pytest.mark.slow
def test_methods_of_many_passes_are_sampled_only_on_request():
    model, records = auditor.wrap(TwoPaths(), str.split, IDS), RECORDS[:3]
    usual = auditor.audit(model, records, samples=8)
    assert "--methods or --require" in summary_row(usual, "shap", "correlation")["reason"]
    asked = auditor.audit(model, records, samples=8, methods="shap,integrated-gradients", batch_tokens=8)
    for method in ("shap", "integrated-gradients"):
        assert summary_row(asked, method, "correlation")["value"] == pytest.approx(1)
        spreads = np.array([cell["spread"] for cell in rows(asked.attributions, method=method, row=1)])
        assert spreads[0] > 1 and spreads[1:].max() < 1e-4


def test_a_model_without_dropout_says_so(tmp_path):
    options = ("--methods", "attention", "--checks", "abstention", "--examples", 2, "--out", tmp_path)
    run = cli("check", SAMPLE_MODEL, SAMPLE_DATA, "--samples", 5, "--details", *options)
    assert "WARNING: There are no samples: the model has no dropout" in run.out
    assert "errors, by margin" in run.out and "by spread" not in run.out
    assert_refused(cli("check", SAMPLE_MODEL, SAMPLE_DATA, "--samples", 0), "--samples", "at least 1")


def test_samples_are_refused_for_a_score():
    with pytest.raises(auditor.AuditError, match="--samples is for classifiers"):
        auditor.audit(auditor.wrap(TwoPaths(), str.split, IDS, task="score"), RECORDS, samples=4)
