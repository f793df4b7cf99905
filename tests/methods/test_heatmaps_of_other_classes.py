"""Heatmaps that explain a class that was not predicted, on linear models whose exact heatmaps are known."""

import numpy as np
import pytest
from planted import FILLERS, heatmaps, texts
from support import audited, rows, scores, summary_row

import auditor

NAMES = ["bad", "good", "spam"]
DATA = texts(96, lambda number: [NAMES[number % 3]], length=4)
QUICK = {"methods": ["random"], "checks": ["erasure"]}
IDLE = dict(zip(FILLERS, 0.05 * np.random.default_rng(0).normal(size=(len(FILLERS), 3)), strict=True))
CENTRED = IDLE | dict(zip(NAMES, 6 * np.eye(3) - 2, strict=True))
# The same probabilities, from logits that ignore the words for their rivals.
OWN_WORDS_ONLY = IDLE | dict(zip(NAMES, 6 * np.eye(3), strict=True))


def linear(weights, task="classes"):
    def logits(batch):
        return np.array([sum((weights.get(word, 0) for word in text.split()), np.zeros(3)) for text in batch])

    return auditor.wrap_predict(logits, NAMES, task=task, output="logits")


def exact(weights, of, stated):
    return [line | {"class": stated} for line in heatmaps(DATA, lambda word: weights[word][NAMES.index(of)])]


@pytest.mark.parametrize("task", ["classes", "multi-label"])
def test_an_exact_heatmap_passes_on_every_record_and_another_classs_fails(task):
    sources = {"right": exact(CENTRED, "spam", "spam"), "wrong": exact(CENTRED, "good", "spam")}
    report = auditor.audit(linear(CENTRED, task), DATA, attributions=sources, examples="all", **QUICK)
    assert len(audited(report)) == len(DATA) and {each["prediction"] for each in audited(report)} == set(NAMES)
    for measure in ("win_hiding", "win_keeping", "shown"):
        right = summary_row(report, "right", measure)
        assert (right["verdict"], right["n"]) == ("pass", len(DATA))
    assert report.verdict == summary_row(report, "wrong", "win_hiding")["verdict"] == "fail"
    assert scores(report, "right", 1).max() == 2  # "bad" is the evidence against spam
    assert {each["prediction"] for each in rows(report.witnesses, method="wrong")} == {"spam", "not spam"}


def test_a_slice_is_filled_with_records_of_every_class():
    data = [record | {"shop": "rare" if number % 8 == 0 else "usual"} for number, record in enumerate(DATA)]
    source = exact(CENTRED, "spam", "spam")
    report = auditor.audit(linear(CENTRED), data, attributions=source, slice_by="shop", cutoff="spam=0.3", **QUICK)
    assert report.verdict == "pass" and report.run["design"]["extra_rows"]


def test_other_methods_still_explain_the_prediction():
    options = {"methods": ["loo"], "require": ["loo"], "checks": ["erasure"], "examples": 12}
    alone = auditor.audit(linear(CENTRED), DATA, **options)
    beside = auditor.audit(linear(CENTRED), DATA, attributions=exact(CENTRED, "spam", "spam"), **options)
    assert summary_row(beside, "loo", "gain") == pytest.approx(summary_row(alone, "loo", "gain"))


def test_an_exact_heatmap_of_a_logit_is_not_failed_for_what_that_logit_ignores():
    model, source = linear(OWN_WORDS_ONLY), exact(OWN_WORDS_ONLY, "spam", "spam")
    report = auditor.audit(model, DATA, attributions=source, **QUICK)
    assert report.verdict == "inconclusive" and "--only-class" in summary_row(report, "custom", "shown")["reason"]
    assert auditor.audit(model, DATA, attributions=source, only_class="spam", **QUICK).verdict == "pass"
