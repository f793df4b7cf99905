"""Calibration and abstention, against independent formulas and simulated models whose truth is known."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from scipy import stats
from scipy.special import expit, logit, softmax
from support import cli, rows, summary_row
from torch import nn

import auditor
from auditor._stats.calibration import Forecasts, auroc, ece_interval

LEVELS = np.linspace(-4, 4, 40)
IDS = {word: number for number, word in enumerate([*(f"level{n}" for n in range(40)), *(f"w{n}" for n in range(99))])}
QUICK = {"methods": "loo", "require": "loo", "checks": "calibration,abstention", "examples": 2}


class Stated(nn.Module):
    """The text's first word fixes its logits."""

    def __init__(self, logits):
        super().__init__()
        table = torch.zeros(len(IDS), logits.shape[1])
        table[:40] = torch.tensor(logits)
        self.embedding = nn.Embedding.from_pretrained(table)

    def forward(self, ids):
        return self.embedding(ids).sum(1)


def simulated(count, sharpness=1, classes=2, distinct=True, labels=None):
    """The model, its records, the probabilities that it states, and the truths. It is calibrated at sharpness 1."""
    rng = np.random.default_rng(0)
    true = np.column_stack([0 * LEVELS, LEVELS]) if classes == 2 else rng.normal(0, 2, (40, classes))
    levels = rng.integers(40, size=count)
    truths = np.array([rng.choice(classes, p=softmax(true[level])) for level in levels])
    records = [
        {"text": f"level{level} w{number % 99 * distinct} w{number // 99 * distinct}", "label": int(truth)}
        for number, (level, truth) in enumerate(zip(levels, truths, strict=True))
    ]
    model = auditor.wrap(Stated(sharpness * true), str.split, IDS, labels=labels, output="logits")
    return model, records, softmax(sharpness * true[levels], axis=1), truths


def value(report, measure):
    return summary_row(report, "model", measure)["value"]


def plain_ece(stated, happened):
    inside = [(stated >= low / 10) & (stated < (low + 1) / 10 + (low == 9)) for low in range(10)]
    return sum(own.mean() * abs(stated[own].mean() - happened[own].mean()) for own in inside if own.any())


def plain_auroc(stated, happened):
    return stats.mannwhitneyu(stated[happened], stated[~happened]).statistic / happened.sum() / (~happened).sum()


def gate(tmp_path, text='checks = ["calibration"]\n[thresholds]\ncalibration.ece = 0.05'):
    (tmp_path / "gate.toml").write_text(text)
    return tmp_path / "gate.toml"


@pytest.mark.parametrize("distinct", [True, False], ids=["distinct inputs", "copies with their own labels"])
def test_two_classes_match_independent_formulas_on_every_labelled_record(distinct):
    model, records, probabilities, truths = simulated(300, 2, distinct=distinct)
    report = auditor.audit(model, [*records, {"text": "level3 w7 w7 w7"}], **QUICK)
    stated, happened = probabilities[:, 1], truths == 1
    assert summary_row(report, "model", "ece")["n"] == sum(report.predictions["n"].to_pylist()) == 300
    assert value(report, "ece") == pytest.approx(plain_ece(stated, happened), abs=1e-6)
    assert value(report, "brier") == pytest.approx(np.mean((stated - happened) ** 2), abs=1e-6)
    assert value(report, "auroc") == pytest.approx(plain_auroc(stated, happened))
    last = rows(report.curves, series="reliability")[-1]
    assert (last["x"], last["y"]) == pytest.approx((stated[stated >= 0.9].mean(), happened[stated >= 0.9].mean()))


def test_three_classes_match_independent_formulas():
    model, records, probabilities, truths = simulated(200, 2, classes=3)
    report = auditor.audit(model, records, **QUICK)
    assert value(report, "ece") == pytest.approx(
        plain_ece(probabilities.max(1), probabilities.argmax(1) == truths), abs=1e-6
    )
    assert value(report, "brier") == pytest.approx(((probabilities - np.eye(3)[truths]) ** 2).sum(1).mean(), abs=1e-6)
    assert value(report, "auroc") == pytest.approx(
        np.mean([plain_auroc(probabilities[:, k], truths == k) for k in range(3)])
    )
    assert value(report, "false_negatives") is None and value(report, "error_rate_at_10_by_margin") is not None


@pytest.mark.parametrize(
    ("count", "sharpness", "verdict"), [(60, 1, "inconclusive"), (3000, 1, "pass"), (1000, 5, "fail")]
)
@pytest.mark.one_in(3)
def test_a_gate_on_ece_fails_only_the_overconfident_model(count, sharpness, verdict, tmp_path):
    model, records, *_ = simulated(count, sharpness)
    report = auditor.audit(model, records, policy=gate(tmp_path), methods="loo", out=tmp_path / "out")
    assert report.verdict == verdict and (value(report, "ece") > 0.05) == (verdict != "pass")
    assert report.run["sample"]["audited"] == 32
    files = [piece for kind in ("html", "markdown", "junit") for piece in (f"--{kind}", tmp_path / kind)]
    run = cli("report", tmp_path / "out", *files)
    assert run.code == report.exit_code and "the model" in run.out.splitlines()[0] and "Passed: loo" in run.out
    assert [case.get("name") for case in ElementTree.parse(tmp_path / "junit").iter("testcase")] == [
        "model: calibration.ece (Expected calibration error)"
    ]


def test_a_saved_report_is_judged_again_on_calibration_beside_the_method(tmp_path):
    model, records, *_ = simulated(1000, 5)
    assert auditor.audit(model, records, methods="loo", require="loo", out=tmp_path / "out").verdict == "pass"
    run = cli("report", tmp_path / "out", "--policy", gate(tmp_path, "[thresholds]\ncalibration.ece = 0.05"), "--json")
    reason = json.loads(run.out)["reason"]
    assert (
        run.code == 1
        and "For loo, the words it highlights matter" in reason
        and 'For the model, "Expected calibration error"' in reason
    )


def test_a_gate_on_calibration_cannot_pass_without_labels_or_on_one_class(tmp_path):
    model, records, *_ = simulated(50)
    options = QUICK | {"policy": gate(tmp_path, 'checks = ["calibration"]\n[thresholds]\ncalibration.auroc = 0.1')}
    unlabelled = auditor.audit(model, records, label_field="none", **options)
    one_class = auditor.audit(model, [record | {"label": 1} for record in records], **options)
    for report, reason in ((unlabelled, "the data has no labels"), (one_class, "only one class is present")):
        row = summary_row(report, "model", "auroc")
        assert (report.verdict, row["value"], row["reason"]) == ("inconclusive", None, reason)


def test_labelled_records_that_calibration_cannot_use_are_counted():
    model, records, *_ = simulated(100)
    stray, tied = {"text": "level1 w98 w98", "label": "other"}, records[0] | {"label": 1 - records[0]["label"]}
    report = auditor.audit(model, [*records, *records[1:], stray, tied], **QUICK)
    assert summary_row(report, "model", "ece")["n"] == 99
    assert any(note.startswith("Calibration and abstention leave out 2 records") for note in report.run["notes"])


@pytest.mark.one_in(2)
def test_repeated_records_count_once():
    model, records, *_ = simulated(100)
    once, repeated = (auditor.audit(model, each, **QUICK) for each in (records, records * 2 + records[:30]))
    assert rows(once.summary, method="model") == rows(repeated.summary, method="model") != []


@pytest.mark.parametrize("count", [30, 400])
@pytest.mark.parametrize(
    ("shape", "sharpness", "offset"), [((1, 1), 1, 0), ((1, 12), 1, 0), ((1, 1), 2, 0), ((0.2, 0.2), 1, 1)]
)
def test_the_intervals_of_ece_and_auroc_cover_the_truth(count, shape, sharpness, offset):
    rng = np.random.default_rng(0)

    def draw(size):
        true = rng.beta(*shape, size).clip(1e-6, 1 - 1e-6)
        return true, expit(sharpness * logit(true) + offset), rng.random(size) < true

    true, stated, happened = draw(200_000)
    truths, missed = np.array([plain_ece(stated, true), plain_auroc(stated, happened)]), np.zeros((2, 2))
    for _ in range(200):
        _, stated, happened = draw(count)
        area = auroc(np.log(np.column_stack([1 - stated, stated])), happened.astype(int))
        limits = np.array([ece_interval(Forecasts(stated, happened, True)), area[1] if area else (0, 1)])
        missed += np.column_stack([limits[:, 0] > truths + 1e-9, limits[:, 1] < truths])
    assert missed.max() <= stats.binom.ppf(0.99, 200, 0.025)


def test_abstaining_by_margin_matches_sorting_the_cases(tmp_path):
    model, records, probabilities, truths = simulated(200)
    truths[::3] = 1
    records = [record | {"label": int(truth)} for record, truth in zip(records, truths, strict=True)]
    # One record for every other level, so that no two are equally near even odds.
    own = {
        int(record["text"].split()[0][5:]): (record, p[1], y)
        for record, p, y in zip(records, probabilities, truths, strict=True)
    }
    kept = [entry for level, entry in own.items() if (level % 2 == 0)]
    records, stated, truths = [entry[0] for entry in kept], *(np.array([entry[at] for entry in kept]) for at in (1, 2))
    report = auditor.audit(model, records, out=tmp_path / "out", **QUICK)
    left = []
    for percent in (10, 20, 30):
        answered = np.argsort(abs(stated - 0.5))[len(kept) * percent // 100 :]
        said, truth = stated[answered] > 0.5, truths[answered] == 1
        left.append((truth & ~said).sum())
        assert value(report, f"error_rate_at_{percent}_by_margin") == pytest.approx(np.mean(said != truth))
        assert value(report, f"false_negatives_at_{percent}_by_margin") == pytest.approx(left[-1] / truths.sum())
        assert value(report, f"recall_at_{percent}_by_margin") == pytest.approx(said[truth].mean())
    assert "--samples" in summary_row(report, "model", "error_rate_at_10")["reason"]
    assert f"leaves {left[0]}, {left[1]} and {left[2]} of those false negatives" in " ".join(
        cli("report", tmp_path / "out", "--details").out.split()
    )


@pytest.mark.parametrize(("labels", "positive"), [(["died", "survived"], "died"), (["no", "yes"], "yes")])
def test_the_positive_class_is_the_one_so_named_or_else_the_rarer(labels, positive):
    model, records, *_ = simulated(40, labels=labels)
    records = [record | {"label": labels[number > 5]} for number, record in enumerate(records)]
    assert auditor.audit(model, records, **QUICK).run["abstention"]["positive"] == positive


def test_the_cap_on_records_is_stated(monkeypatch):
    monkeypatch.setattr("auditor._checks.labelled.MOST_INPUTS", 50)
    model, records, *_ = simulated(4200)
    report = auditor.audit(model, records, **QUICK)
    assert summary_row(report, "model", "ece")["n"] == 50 and any("a cap of 50" in note for note in report.run["notes"])
