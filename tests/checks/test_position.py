"""The position check, on planted models whose attention and evidence lie where they were put."""

import numpy as np
import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from render_support import page_of
from support import cli, rows, sample_records, summary_row
from torch import nn

import auditor
from auditor._checks.position import BINS, profile

IDS = {word: number for number, word in enumerate(["<pad>", "good", "bad", *(f"w{n}" for n in range(40))])}


class Leaning(nn.Module):
    """Every state holds the whole text's evidence, as a recurrent encoder's last ones do."""

    def __init__(self, slope):
        super().__init__()
        self.slope = slope
        self.embedding = nn.Embedding.from_pretrained(torch.tensor([0, 4.0, -4, *[0] * 40])[:, None])

    def forward(self, ids):
        evidence = self.embedding(ids)[..., 0]
        weights = (self.slope * torch.linspace(0, 1, ids.shape[1]) + 0 * evidence).softmax(-1)
        return (weights * evidence.sum(1, keepdim=True)).sum(1)


def audit(slope, cue_at):
    rng, records = np.random.default_rng(0), []
    for number in range(128):
        words = [f"w{n}" for n in rng.integers(40, size=rng.integers(10, 16))]
        words[rng.integers(len(words)) if cue_at is None else cue_at] = ("good", "bad")[number % 2]
        records.append({"text": " ".join(words)})
    model = auditor.wrap(Leaning(slope), str.split, IDS)
    return auditor.audit(model, records, methods="attention", checks="position", examples="all")


@pytest.mark.parametrize(("slope", "end", "other"), [(30, "end", "start"), (-30, "start", "end")])
def test_attention_that_leans_where_the_evidence_does_not_is_found(slope, end, other, tmp_path):
    report = audit(slope, cue_at=None)
    assert summary_row(report, "attention", "excess_bias")["low"] > 0.4
    assert summary_row(report, "attention", f"excess_{end}")["low"] > 0.6
    assert summary_row(report, "attention", f"excess_{other}")["value"] < 0
    report.save(tmp_path / "report")
    said = f"attention leans to the {end} more than the evidence does"
    assert said in " ".join(cli("report", tmp_path / "report", "--details").out.split())
    assert said in (page := page_of(report)) and "Position profile of attention" in page


@pytest.mark.parametrize(("slope", "cue_at"), [(30, -1), (-30, 0), (0, None)])
@pytest.mark.one_in(3)
def test_there_is_no_excess_where_the_evidence_lies_as_the_attention_does(slope, cue_at):
    report = audit(slope, cue_at)
    for measure in ("excess_bias", "excess_start", "excess_end"):
        row = summary_row(report, "attention", measure)
        assert row["low"] <= 0 <= row["high"] and abs(row["value"]) < 0.08
    assert "No lean of attention is proven" in page_of(report)


@given(st.lists(st.floats(0, 9), min_size=1, max_size=50).filter(lambda weights: sum(weights) > 1e-3))
def test_a_profile_is_the_mean_of_the_step_function_over_each_bin(weights):
    heights = np.array(weights) / sum(weights) * len(weights)
    assert profile(np.array(weights)) == pytest.approx(np.repeat(heights, BINS).reshape(BINS, -1).mean(1), abs=1e-9)


def test_a_transformers_attention_and_rollout_each_get_a_profile_whose_mean_is_one():
    model = auditor.wrap(tiny.model(), tiny.tokenizer())
    report = auditor.audit(model, sample_records(3), methods="attention,rollout", checks="position")
    for method in ("attention", "rollout"):
        assert summary_row(report, method, "excess_bias")["n"] == 3
        heights = [point["y"] for point in rows(report.curves, check="position", method=method, series="attention")]
        assert len(heights) == 3 * BINS and np.mean(heights) == pytest.approx(1)
