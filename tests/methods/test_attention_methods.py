"""`attention:L`, `attention:L.H` and `attention-gradient`, against transformers' own attention."""

import numpy as np
import pytest
import tiny
import torch
from support import SAMPLE_MODEL, assert_refused, audited, cli, rows, sample_records, scores, write_jsonl

import auditor


def per_word(per_token, encoded):
    words = np.array([-1 if word is None else word for word in encoded.word_ids()])
    return np.bincount(words[words >= 0], per_token.detach().numpy()[words >= 0])


@pytest.fixture(scope="module", params=[("bert", 0), ("albert", 0), ("gpt2", -1)], ids=lambda case: case[0])
def case(request, tmp_path_factory):
    """A report, with the model's own run on each example and the row that its head reads."""
    family, read = request.param
    folder = tmp_path_factory.mktemp(family)
    net = tiny.saved(folder, family)
    records = [record for record in sample_records(12) if "'" not in record["text"]][:3]
    methods = ["attention:1", "attention:3", "attention:2.1", "attention:2.2", "attention-gradient"]
    report = auditor.audit(folder, records, methods=methods, checks=["erasure"])
    runs = []
    for example in audited(report):
        encoded = tiny.tokenizer(family)(example["text"], return_tensors="pt")
        runs.append((example["row"], encoded, net(**encoded, output_attentions=True)))
    assert len(runs) == 3
    return report, runs, read


def test_a_layer_and_a_head_are_counted_from_one(case):
    report, runs, read = case
    for row, encoded, output in runs:
        first, second, _ = (layer[0, :, read] for layer in output.attentions)
        expected = {"attention:1": first.mean(0), "attention:2.1": second[0], "attention:2.2": second[1]}
        for method, weights in expected.items():
            assert scores(report, method, row) == pytest.approx(per_word(weights, encoded), abs=1e-5)
        assert scores(report, "attention:3", row) == pytest.approx(scores(report, "attention", row))


def test_attention_gradient_follows_its_matrix_definition(case):
    report, runs, read = case
    for row, encoded, output in runs:
        logits = output.logits[0]
        slopes = torch.autograd.grad(logits.max() - logits.min(), output.attentions)
        relevance = torch.eye(encoded["input_ids"].shape[1])
        for weights, slope in zip(output.attentions, slopes, strict=True):
            relevance = relevance + (weights * slope)[0].clamp(min=0).mean(0) @ relevance
        expected = per_word(relevance[read], encoded)
        assert scores(report, "attention-gradient", row) == pytest.approx(expected, rel=1e-3, abs=1e-5)


@pytest.mark.parametrize(
    ("method", "remedy"), [("attention:4", "layer from 1 to 3"), ("attention:1.3", "head from 1 to 2")]
)
def test_a_layer_or_head_that_the_model_lacks_is_bad_input(tmp_path, method, remedy):
    tiny.saved(tmp_path / "model")
    data = write_jsonl(tmp_path / "data.jsonl", sample_records(4))
    assert_refused(cli("check", tmp_path / "model", data, "--require", method, "--out", tmp_path / "out"), remedy)
    assert_refused(cli("explain", tmp_path / "model", "the soup", "--methods", method), method, remedy)


def test_a_model_without_layers_skips_them_with_the_reason():
    methods = ["attention:1", "attention:1.1", "attention-gradient"]
    report = auditor.audit(SAMPLE_MODEL, sample_records(4), require=methods, methods=methods)
    assert report.verdict == "inconclusive"
    for method in methods:
        found = {(row["verdict"], row["reason"]) for row in rows(report.summary, method=method)}
        assert found == {("skipped", "the model has no self-attention layers")}
