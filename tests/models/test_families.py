"""One contract for every family of transformer, on tiny random models."""

import numpy as np
import pytest
import tiny
import torch
from support import audited, rows, sample_records, scores, skipped_methods, summary_row

import auditor
from auditor._core.model import Site
from auditor._models.discovery import batch_size, verify

RECORDS = sample_records(2)
READ_ROW = {"gpt2": lambda weights: weights[-1], "modernbert": lambda weights: weights.mean(0)}


@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.one_in(2)
def test_contract(family, tmp_path, monkeypatch):
    net = tiny.saved(tmp_path, family)
    report = auditor.audit(tmp_path, RECORDS)
    assert not skipped_methods(report)
    for example in audited(report):
        with torch.no_grad():
            output = net(**tiny.tokenizer(family)(example["text"], return_tensors="pt"), output_attentions=True)
        assert example["prediction"] == net.config.id2label[int(output.logits.argmax())]
        assert example["probability"] == pytest.approx(output.logits.softmax(-1).max().item(), abs=1e-4)
        read = READ_ROW.get(family, lambda weights: weights[0])(output.attentions[-1][0].mean(0))
        expected = tiny.per_word(report, example["row"], example["text"], read, family)
        np.testing.assert_allclose(scores(report, "attention", example["row"]), expected, atol=1e-4)
    for method in ("attention", "rollout"):
        assert summary_row(report, method, "tvd")["value"] > 1e-5, "the shuffled attention never reached the output"
    # A ReLU in the head makes the gradient jump, so one integral may honestly miss.
    assert summary_row(report, "integrated-gradients", "missed")["value"] <= (0.5 if family == "distilbert" else 0)

    # With no shortcut, and one row to a pass, the numbers are the same.
    monkeypatch.setattr(verify, "with_speedups", lambda hooked, *_: hooked)
    options = {"methods": ["attention", "rollout", "loo"], "checks": ["erasure"], "batch_tokens": 1}
    untuned = auditor.audit(tmp_path, RECORDS[:1], **options)
    assert untuned.run["stages"]["permutation"]["tokens"] > 30 * report.examples["units"].to_numpy().min()
    for entry in (each for each in untuned.measurements.to_pylist() if each["method"] != "rarity"):
        (same,) = rows(report.measurements, **{key: entry[key] for key in ("row", "check", "method", "measure")})
        assert same["value"] == pytest.approx(entry["value"], abs=1e-3)


@pytest.mark.parametrize(("family", "limit"), [("bert", 66), ("roberta", 64), ("mpnet", 64), ("gpt2", 66)])
def test_long_texts_are_cut_at_the_models_own_limit(family, limit, tmp_path):
    tiny.saved(tmp_path, family)
    report = auditor.audit(tmp_path, [{"text": "the soup was good " * 50}], methods=["attention"], checks=["erasure"])
    assert report.run["sample"]["max_length"] == limit
    assert report.examples["truncated"].to_pylist() == [True]


@pytest.mark.parametrize("family", ["bert", "gpt2"])
@pytest.mark.slow
def test_a_wide_model_gives_the_same_numbers_through_onednn(family, tmp_path, monkeypatch):
    sizes = {"hidden_size": 256, "intermediate_size": 256} if family == "bert" else {"n_embd": 256}
    tiny.saved(tmp_path, family, initializer_range=0.05, **sizes)
    found = []
    for faster in (False, torch.backends.mkldnn.is_available()):
        monkeypatch.setattr("auditor._hooks.fast_linear.is_faster_here", lambda faster=faster: faster)
        report = auditor.audit(tmp_path, RECORDS[:1], methods=["gradient", "loo"], checks=["erasure"])
        found.append(report.attributions["score"].to_numpy())
    np.testing.assert_allclose(*found, atol=1e-4)


def test_batches_shrink_to_fit_a_small_machine(monkeypatch):
    layers = (Site("layer", pooled=False, heads=16),) * 24
    sizes = []
    for gigabytes in (64, 4):
        monkeypatch.setattr(batch_size, "_memory", lambda _, size=gigabytes * 10**9: size)
        sizes.append(batch_size.fitted_batch_tokens(layers, 1024, torch.device("cpu")))
    assert sizes[0] == 2048 and 256 < sizes[1] < 1024
