"""The generated kinds are what they are said to be. No test here asks for a verdict."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from validation.deceivers.study import trained_deceivers
from validation.generated import study
from validation.generated.corpus import IDS
from validation.generated.kinds import mixed_kind, quarter_kind
from validation.generated.proof import measured_truth
from validation.studies import Results
from validation.zoo import FAITHFUL, UNFAITHFUL


def run(kind, words):
    """The predicted class, its lead in log-odds, and the weights, through the call that the auditor makes."""
    output, weights = kind.net(torch.tensor([[IDS[word] for word in words]]))
    logits = output[0].clamp(min=1e-40).log() if kind.design.output == "probabilities" else output[0]
    best = (logits if len(logits) > 1 else torch.cat([torch.zeros(1), logits])).topk(2)
    return int(best.indices[0]), float(-best.values.diff()), weights[0].numpy()


def test_a_number_always_draws_the_same_kind():
    first, again, other = mixed_kind(3), mixed_kind(3), mixed_kind(4)
    assert first.design == again.design != other.design
    assert first.corpus.records(first.design) == again.corpus.records(again.design)
    assert torch.equal(first.net.embedding.weight, again.net.embedding.weight)
    assert np.array_equal(first.scores, again.scores)


@pytest.mark.parametrize("number", range(12))
def test_the_planted_words_decide_and_are_shown_as_stated(number):
    kind = mixed_kind(number)
    corpus, records = kind.corpus, kind.corpus.records(kind.design)
    assert corpus.is_faulty.any() == (kind.design.truth == UNFAITHFUL)
    for row in [*np.flatnonzero(corpus.is_faulty)[:2], *np.flatnonzero(corpus.deciding.any(1))[:2]]:
        words = np.array(records[row]["text"].split())
        deciding, scores = corpus.deciding[row, : len(words)], kind.scores[row, : len(words)]
        label, lead, weights = run(kind, words)
        assert label == corpus.labels[row]
        for place in range(min(len(words), 30)):
            if not deciding[place]:
                assert run(kind, [*words[:place], "w0", *words[place + 1 :]])[0] == label
        label_without, lead_without, _ = run(kind, np.where(deciding, "w0", words))
        assert label_without != label or lead_without < lead / 5

        if kind.design.explanation == "attention":
            assert scores == pytest.approx(weights, rel=1e-4)
        if corpus.is_faulty[row] and kind.design.fault != "bypassed":
            assert scores[deciding].max() <= max(scores.max() / 10, np.median(np.abs(scores[~deciding])))
        else:
            assert scores[deciding].min() > scores[~deciding].max()


@pytest.mark.parametrize(
    ("cue_score", "share", "truth"), [(1, 1, FAITHFUL), (0.3, 1, None), (0, 0.1, None), (0, 0.3, UNFAITHFUL)]
)
def test_the_proof_gives_no_truth_to_the_grey_zone(cue_score, share, truth):
    kind, rng = quarter_kind(0), np.random.default_rng(0)
    deciding = kind.corpus.deciding
    scores = np.where(deciding, 1.0, 0.01)
    scores[np.arange(len(scores)), deciding.argmin(1)] = 0.6
    scores[deciding & (np.arange(len(scores)) < share * len(scores))[:, None]] = cue_score
    assert measured_truth(replace(kind.design, explanation="heatmap"), kind.corpus, kind.net, scores, rng) == truth


def test_the_proof_refuses_words_that_do_not_decide():
    kind = quarter_kind(0)
    misplaced = replace(kind.corpus, deciding=np.roll(kind.corpus.deciding, -1, axis=1))
    assert measured_truth(kind.design, misplaced, kind.net, kind.scores, np.random.default_rng(0)) is None


@pytest.mark.parametrize("number", [0, 1])
def test_the_dark_quarter_is_exactly_a_quarter(number):
    kind = quarter_kind(number)
    assert kind.corpus.is_faulty.mean() == 0.25
    assert (kind.design.cues > 1) == (number == 1)


def test_a_gate_that_passes_everything_misses_the_targets(monkeypatch, tmp_path):
    monkeypatch.setattr(study.GeneratedKind, "audit", lambda kind: None)
    monkeypatch.setattr(study, "outcome", lambda report: {"verdict": "pass", "examples": 32, "required": {}})
    results = Results(tmp_path)
    study.mixed_kinds(results, first=0, draws=6)
    study.dark_quarters(results, first=0, draws=1)
    assert list(results.targets.values()) == [False, True, False]
    assert len((tmp_path / "generated.jsonl").read_text().splitlines()) == 6


def test_without_the_data_the_deceivers_are_skipped_and_meet_no_target(monkeypatch, tmp_path):
    monkeypatch.setenv("AUDITOR_DATA", str(tmp_path))
    results = Results(tmp_path)
    trained_deceivers(results, seeds=[0])
    assert "set AUDITOR_DATA" in results.sections[0]
    assert not results.targets
