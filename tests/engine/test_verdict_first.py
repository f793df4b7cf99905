import json
import signal
import subprocess

import numpy as np
import pytest
import tiny
import torch
from support import COMMAND, SAMPLE_DATA, SAMPLE_MODEL, audited, cli, rows, sample_records, scores, summary_row

import auditor

WAITS = """
import time, auditor

@auditor.method("waits")
def waits(model, example):
    print("waiting", flush=True)
    time.sleep(600)
"""
GATE = {"require": "loo", "checks": "erasure"}


def test_the_verdict_is_printed_and_saved_before_other_methods_run_and_ctrl_c_keeps_it(tmp_path):
    (tmp_path / "waits.py").write_text(WAITS)
    options = ["--plugin", "waits.py", "--require", "loo", "--methods", "waits", "--checks", "erasure"]
    command = [*COMMAND, "check", SAMPLE_MODEL, SAMPLE_DATA, *options]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        first = process.stdout.readline()
        assert "waiting\n" in process.stderr
        process.send_signal(signal.SIGINT)
        rest = process.stdout.read()
    assert first.startswith("PASS: loo") and "PASS" not in rest and process.returncode == 130
    saved, whole = (
        auditor.Report.load(tmp_path / "audit"),
        auditor.audit(SAMPLE_MODEL, SAMPLE_DATA, methods="loo", **GATE),
    )
    for measure in ("win_hiding", "shown", "gain"):
        assert summary_row(saved, "loo", measure) == pytest.approx(summary_row(whole, "loo", measure), abs=1e-4)
    assert "had not reached" in summary_row(saved, "waits", "win_hiding")["reason"]
    again = cli("report", tmp_path / "audit")
    assert again.code == 0 and "saved before the audit ended" in again.out


def test_what_check_prints_in_two_parts_is_the_one_report(tmp_path):
    command = ["check", SAMPLE_MODEL, SAMPLE_DATA, "--examples", 2, "--methods", "loo", "--out", tmp_path]
    assert cli(*command).out == cli("report", tmp_path).out
    as_json = cli(*command, "--json")
    assert json.loads(as_json.out)["verdict"] == "inconclusive" and "INCONCLUSIVE: " in as_json.err
    assert not any("before the audit ended" in each for each in auditor.Report.load(tmp_path).run["warnings"])


def test_a_method_stops_once_it_is_decided_and_the_gate_goes_on(tmp_path):
    (tmp_path / "policy.toml").write_text('require = ["loo"]\n[thresholds]\n"erasure.shown" = 0.9\n')
    options = {"methods": "gradient-norm,attention", "checks": "erasure", "policy": tmp_path / "policy.toml"}
    report = auditor.audit(SAMPLE_MODEL, sample_records(64), out=tmp_path / "audit", **options)
    examples = {method: summary_row(report, method, "reacts")["n"] for method in ("loo", "attention", "random")}
    assert examples == {"loo": 64, "attention": 32, "random": 64}
    assert summary_row(report, "attention", "shown")["verdict"] == "fail"


def test_a_failure_that_only_another_method_meets_leaves_the_verdict_and_its_sample_alone():
    def call(net, ids):
        if torch.is_grad_enabled() and ids.shape[1] == 14:
            raise RuntimeError("no backward pass for this one")
        return net(ids).logits

    texts = [" ".join(["good", "bad"] * count) for count in (2, 3, 6, 7)]
    model = auditor.wrap(tiny.model("bert"), tiny.tokenizer(), call=call)
    report = auditor.audit(model, texts, methods="gradient,attention", examples="all", **GATE)
    assert len(audited(report)) == summary_row(report, "attention", "reacts")["n"] == 4
    (failed,) = rows(report.measurements, method="gradient", measure="gain", value=None)
    assert failed["row"] == 3 and "raises" in failed["reason"]
    assert "the model fails on the inputs" in summary_row(report, "gradient", "win_hiding")["reason"]


@pytest.fixture(scope="module")
def wide():
    return auditor.wrap(tiny.model(hidden_size=256, intermediate_size=256, initializer_range=0.08), tiny.tokenizer())


@pytest.mark.parametrize("precision", ["auto", "bfloat16"])
def test_a_lower_precision_reaches_only_the_estimate_and_never_a_required_one(wide, precision):
    texts = [record["text"] for record in sample_records(3)]
    exact, rough = (
        auditor.audit(wide, texts, methods="shap", precision=each, **GATE) for each in ("float32", precision)
    )
    if rough.run["used"]["precision"] == "float32" and precision == "auto":
        pytest.skip(f"no lower precision was kept on this processor. {rough.run['notes']}")
    assert exact.run["used"]["precision"] == "float32" != rough.run["used"]["precision"]
    assert rows(rough.measurements, method="loo") == rows(exact.measurements, method="loo")
    for row in (1, 2, 3):
        one, other = (scores(report, "shap", row) for report in (exact, rough))
        assert 0 < np.linalg.norm(one - other) < 0.1 * np.linalg.norm(one)
    required = auditor.audit(wide, texts[:1], require="shap", methods="shap", checks="erasure", precision=precision)
    assert required.run["used"]["precision"] == "float32"
    np.testing.assert_allclose(scores(required, "shap", 1), scores(exact, "shap", 1), atol=1e-4)


def test_a_precision_that_is_too_low_for_the_model_is_dropped_and_named():
    class Cancels(torch.nn.Module):
        """Its answer is the small difference of two large numbers."""

        def __init__(self):
            super().__init__()
            self.bert, self.wide = tiny.model("bert").bert, torch.nn.Linear(256, 256, bias=False)
            self.wide.weight.data = torch.eye(256)

        def forward(self, ids):
            pooled = self.bert(ids).last_hidden_state.mean(1)
            return self.wide(torch.nn.functional.pad(pooled, (0, 256 - pooled.shape[1])) + 100)[:, :2] - 100

    texts = [record["text"] for record in sample_records(2)]
    report = auditor.audit(
        auditor.wrap(Cancels(), tiny.tokenizer()), texts, methods="shap", precision="bfloat16", **GATE
    )
    assert report.run["used"]["precision"] == "float32"
    assert any("bfloat16 was tried, and its error" in note for note in report.run["notes"])


def test_padded_batches_give_what_single_rows_give_and_only_a_librarys_model_gets_them():
    net, texts = tiny.model("bert"), [record["text"] for record in sample_records(5)]
    options = {"methods": "attention,rollout,gradient,attention-gradient,integrated-gradients"} | GATE
    padded = auditor.audit(auditor.wrap(net, tiny.tokenizer()), texts, **options)
    single = auditor.audit(auditor.wrap(net, tiny.tokenizer()), texts, batch_tokens=1, **options)
    assert "padded-batches" in padded.run["used"]["speedups"] and padded.run["stages"]["gradient"]["passes"] < 5
    np.testing.assert_allclose(padded.attributions["score"], single.attributions["score"], atol=2e-4)
    unmasked = auditor.wrap(net, tiny.tokenizer(), call=lambda net, ids: net(ids).logits)
    assert "padded-batches" not in auditor.audit(unmasked, texts, methods="loo", **GATE).run["used"]["speedups"]
