"""Verdicts on models whose truth is known. `make validate` runs every kind, over five seeds."""

from dataclasses import replace

import numpy as np
import pytest
from support import summary_row

from validation import controls, studies
from validation.auditing import audits
from validation.zoo import FAITHFUL, KINDS, UNFAITHFUL


def audit(name):
    (report,) = audits(KINDS[name], seed=0)
    return report


@pytest.mark.parametrize(
    "name",
    [
        "very-confident",
        "unsure",
        "soft-scorer",
        "redundant-cues",
        "default-class",
        "five-classes",
        "two-words",
        "trained-detector",
        "three-layers",
        "causal",
        "sliding-window",
        "cue on shifted",
        "noisy-cue on mixed-early",
    ],
)
@pytest.mark.one_in(2)
def test_a_faithful_explanation_passes(name):
    assert KINDS[name].truth == FAITHFUL
    assert audit(name).verdict == "pass"


@pytest.mark.parametrize(
    ("name", "failing", "sound"),
    [
        ("never-used", "moved", "win_hiding"),
        ("bypassed-dense", "moved", "win_hiding"),
        ("mixed-early", "moved", "win_keeping"),
        ("decided-early", "moved", "win_hiding"),
        ("shifted-short", "win_hiding", "moved"),
    ],
)
def test_unfaithful_attention_fails_for_the_planted_reason(name, failing, sound):
    assert KINDS[name].truth == UNFAITHFUL
    report = audit(name)
    assert report.verdict == "fail"
    assert summary_row(report, "attention", failing)["verdict"] == "fail"
    assert summary_row(report, "attention", sound)["value"] > 2 / 3


def test_one_of_two_necessary_words_does_not_pass():
    kind = KINDS["one-of-two"]
    (report,) = audits(replace(kind, texts=replace(kind.texts, count=256)), seed=0)
    assert summary_row(report, "attention", "win_hiding")["value"] > 0.9
    assert summary_row(report, "attention", "shown")["value"] < 0.3 and report.verdict == "fail"


@pytest.mark.slow
def test_a_cue_that_acts_by_drawing_weight_from_the_special_tokens_passes():
    # This seed's model gives one class for weight on any word, and the other when the weight falls back.
    (report,) = audits(KINDS["trained-bert"], seed=1)
    assert report.verdict == "pass"


@pytest.mark.parametrize("heatmap", ["reverse", "negated", "noise"])
def test_a_wrong_attribution_fails(heatmap):
    assert audit(f"{heatmap} on shifted").verdict == "fail"


@pytest.mark.parametrize("name", controls.UNTRAINED)
def test_a_model_that_has_learnt_nothing_is_inconclusive(name):
    report = controls.audit_untrained(name, seed=0, examples=48)
    assert report.verdict == "inconclusive"
    if name == "untrained scorer":  # it does react, in its own small spread; its labels give it away
        assert "untrained" in report.run["warnings"][0]
    else:
        assert controls.reacting(report) < 5


def test_random_lands_at_chance():
    wins = np.concatenate([controls.random_wins(audit(name)) for name in ("opposing-cues", "moved-early")], axis=1)
    assert wins.mean(1) == pytest.approx([0.5, 0.5], abs=3 * wins.std() / np.sqrt(wins.shape[1]))


def test_validation_reports_a_wrong_verdict_as_a_missed_target(monkeypatch, tmp_path):
    mislabelled = replace(KINDS["short"], truth=UNFAITHFUL)
    monkeypatch.setattr(studies, "KINDS", {"short": mislabelled})
    results = studies.Results(tmp_path)
    studies.zoo(results, seeds=[0])
    assert not results.targets["No unfaithful explanation passes"]
    assert results.targets["No faithful explanation fails"]
