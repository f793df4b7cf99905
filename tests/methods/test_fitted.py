"""`auditor fit`, and the heatmap that it makes."""

import json
import random

import numpy as np
import pytest
import shapes
import tiny
import torch
from support import SAMPLE_DATA, SAMPLE_MODEL, assert_refused, audited, cli, sample_records, scores, write_jsonl

import auditor

LOADER = """
import torch, auditor, shapes

class Bag(torch.nn.Module):
    def __init__(self, table):
        super().__init__()
        self.embed = torch.nn.Embedding.from_pretrained(table)

    def forward(self, ids):
        return self.embed(ids).sum(1)

def load(path):
    return auditor.wrap(Bag(torch.load(path)), str.split, shapes.VOCAB, task=TASK)
"""
QUICK = {"methods": "fitted", "checks": "erasure"}


def bags(count, seed):
    rng = random.Random(seed)
    return [{"text": " ".join(rng.sample(shapes.FILLER, 8))} for _ in range(count)]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    data = write_jsonl(folder / "data.jsonl", [{"text": each["text"]} for each in sample_records(120)])
    run = cli("fit", SAMPLE_MODEL, data, "-o", folder / "heatmap.json")
    assert run.code == 0 and "no better" not in run.out, run.err
    return folder / "heatmap.json"


def test_it_passes_on_unseen_texts_and_the_others_are_left_out_and_counted(fitted):
    report = auditor.audit(SAMPLE_MODEL, SAMPLE_DATA, fitted=fitted, **QUICK)
    seen = {each["text"] for each in sample_records(120)}
    assert report.verdict == "pass" and report.run["policy"]["require"] == ["fitted"]
    assert seen.isdisjoint(each["text"] for each in audited(report))
    assert report.run["sample"]["skipped"]["the heatmap fitted was made from it"] == len(seen)
    assert not any(text in fitted.read_text() for text in seen)
    with pytest.raises(auditor.AuditError, match="other data than it was fitted on"):
        auditor.audit(SAMPLE_MODEL, sample_records(50), fitted=fitted)


@pytest.mark.parametrize(("outputs", "task"), [(1, "classes"), (4, "classes"), (1, "score"), (3, "multi-label")])
def test_for_a_sum_of_words_it_finds_each_words_term(tmp_path, outputs, task):
    table = torch.randn(len(shapes.VOCAB), outputs, generator=torch.Generator().manual_seed(0))
    torch.save(table, model := tmp_path / "bag.pt")
    (tmp_path / "loader.py").write_text(LOADER.replace("TASK", repr(task)))
    loader, file = f"{tmp_path}/loader.py:load", tmp_path / "heatmap.json"
    assert cli("fit", model, write_jsonl(tmp_path / "a.jsonl", bags(80, 0)), "--loader", loader, "-o", file).code == 0
    likeness = []
    for result in auditor.Explainer(model, fitted=file, loader=loader)([each["text"] for each in bags(20, 1)]):
        if result.skipped:
            continue
        terms = table[shapes.ids_of(result.text)[0]]
        if task == "classes" and outputs > 1:
            whole = terms.sum(0).requires_grad_()
            best = whole.softmax(0)[int(result.prediction)]
            terms = terms @ torch.autograd.grad(best.logit(), whole)[0]
        elif task == "classes":
            terms = terms[:, 0] * (1 if result.prediction == "1" else -1)
        else:
            terms = terms[:, int(result.prediction) if task == "multi-label" else 0]
        likeness.append(np.corrcoef(result.scores, terms)[0, 1])
    assert len(likeness) > 10 and np.mean(likeness) > 0.95


def test_a_transformers_heatmap_takes_one_pass_and_is_the_one_that_was_audited(tmp_path):
    net, passes = tiny.saved(folder := tmp_path / "bert"), []
    records = [{"text": each["text"], "pair": "it was good"} for each in sample_records(104)]
    fields = ["--text-field", "text", "--pair-field", "pair"]
    run = cli(
        "fit", folder, write_jsonl(tmp_path / "a.jsonl", records[:100]), *fields, "-o", file := tmp_path / "h.json"
    )
    assert run.code == 0, run.err
    report = auditor.audit(folder, records[100:], fitted=file, text_field="text", pair_field="pair", **QUICK)

    explainer = auditor.Explainer(auditor.wrap(net, tiny.tokenizer()), fitted=file)
    explainer(("a first", "call"))
    net.register_forward_pre_hook(lambda *_: passes.append(torch.is_grad_enabled()))
    for example in audited(report):
        result = explainer((example["text"], example["pair"]))
        assert result.scores == pytest.approx(scores(report, "fitted", example["row"]), abs=1e-3)
    assert passes == [False] * 4
    net.classifier.bias.data += 1
    with pytest.raises(auditor.AuditError, match="weights have changed"):
        explainer(("a last", "call"))
    assert_refused(cli("check", SAMPLE_MODEL, SAMPLE_DATA, "--fitted", file, "--out", tmp_path / "o"), "another model")


def test_explain_takes_it(fitted, tmp_path):
    data, out = write_jsonl(tmp_path / "a.jsonl", sample_records(3)), tmp_path / "out.jsonl"
    assert cli("explain", SAMPLE_MODEL, "--data", data, "--fitted", fitted, "--out", out).code == 0
    lines = [json.loads(line) for line in out.read_text().splitlines()]
    text = sample_records(1)[0]["text"]
    assert "fitted" in cli("explain", SAMPLE_MODEL, text, "--fitted", fitted, "--methods", "fitted").out
    own = auditor.Explainer(SAMPLE_MODEL, fitted=fitted)(text).scores
    assert [line["score"] for line in lines if line["row"] == 1] == pytest.approx(own, abs=1e-4)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:900], "cut short"),
        (lambda text: '{"scores": []}', "not a file of `auditor fit`"),
        (lambda text: text.replace('"format_version":1', '"format_version":2'), "newer"),
        (lambda text: text.replace('"mix":[', '"mix":[0.5,'), "checksum"),
        (lambda text: text.replace('"mix":[', '"mix":[NaN,'), "'mix' is missing or wrong"),
    ],
)
def test_a_damaged_file_is_refused(fitted, tmp_path, damage, cause):
    (file := tmp_path / "bad.json").write_text(damage(fitted.read_text()))
    assert_refused(cli("check", SAMPLE_MODEL, SAMPLE_DATA, "--fitted", file, "--out", tmp_path / "out"), cause)


def test_a_file_that_was_laid_out_again_is_the_same(fitted, tmp_path):
    text = json.dumps(json.loads(fitted.read_text()), indent=2, sort_keys=True)
    (file := tmp_path / "pretty.json").write_text(text, encoding="utf-16")
    one, other = (auditor.Explainer(SAMPLE_MODEL, fitted=each)("a good film").scores for each in (fitted, file))
    assert one.tolist() == other.tolist()


def test_too_few_texts_and_other_files_in_the_way_are_refused(tmp_path):
    data = write_jsonl(tmp_path / "few.json", sample_records(10))
    assert_refused(cli("fit", SAMPLE_MODEL, data, "-o", tmp_path / "h.json"), "only 10 are usable")
    assert_refused(cli("fit", SAMPLE_MODEL, SAMPLE_DATA, "-o", data), "not a fitted heatmap")
    assert not (tmp_path / "h.json").exists()


def test_a_fit_that_is_no_better_than_attention_says_so(tmp_path):
    torch.save({}, model := tmp_path / "model.pt")
    (tmp_path / "loader.py").write_text(
        "import auditor, shapes\n"
        "def load(path):\n"
        "    return auditor.wrap(shapes.Sparse(planted=True), str.split, shapes.VOCAB)"
    )
    data = write_jsonl(tmp_path / "a.jsonl", shapes.reviews())
    run = cli("fit", model, data, "--loader", f"{tmp_path}/loader.py:load", "-o", tmp_path / "h.json")
    assert run.code == 0 and "no better than attention" in run.out
