"""Plausibility against brute force, planted heatmaps and the public rationales."""

import gzip
import json
from itertools import islice, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SAMPLE_MODEL, cli, rows, sample_records, summary_row, write_jsonl

import auditor
from auditor._checks.plausibility import average_precision, token_f1
from auditor._util.words import word_spans

ONLY = {"methods": ["attention", "gradient"], "checks": ["plausibility"], "examples": "all"}


def precision_recall_area(scores, marked):
    area, recalled = 0, 0
    for threshold in sorted(set(scores), reverse=True):
        chosen = [flag for score, flag in zip(scores, marked, strict=True) if score >= threshold]
        area += (sum(chosen) / sum(marked) - recalled) * sum(chosen) / len(chosen)
        recalled = sum(chosen) / sum(marked)
    return area


def f1_of_top(order, marked):
    chosen, wanted = set(order[: sum(marked)]), set(np.flatnonzero(marked))
    return 2 * len(chosen & wanted) / (len(chosen) + len(wanted))


@given(st.lists(st.tuples(st.integers(-2, 2), st.booleans()), min_size=2, max_size=6))
def test_measures_equal_brute_force_over_every_way_to_break_ties(units):
    scores, marked = zip(*units, (0, True), strict=True)
    orders = (sorted(order, key=lambda at: -scores[at]) for order in permutations(range(len(scores))))
    arrays = np.array(scores, dtype=float), np.array(marked)
    assert average_precision(*arrays) == pytest.approx(precision_recall_area(scores, marked))
    assert token_f1(*arrays) == pytest.approx(np.mean([f1_of_top(order, marked) for order in orders]))


def test_a_worked_example_and_a_flat_heatmap():
    marked = np.array([True, False, True, False, False])
    falling = np.array([0.9, 1e-4, 1e-5, 1e-6, -3])
    assert average_precision(falling, marked) == pytest.approx((1 / 1 + 2 / 3) / 2)
    assert token_f1(falling, marked) == 0.5
    assert average_precision(np.ones(5), marked) == token_f1(np.ones(5), marked) == pytest.approx(2 / 5)


def assert_recomputed(report, spans_of, least):
    """From the saved heatmaps and the characters that the file marks."""
    heatmaps = {}
    for unit in report.attributions.to_pylist():
        heatmaps.setdefault((unit["row"], unit["method"]), []).append(unit)
    compared = 0
    for found in rows(report.measurements, check="plausibility"):
        units = heatmaps[found["row"], found["method"]]
        characters = {at for start, end in spans_of(found["row"]) for at in range(start, end)}
        marked = [bool(characters.intersection(range(unit["start"], unit["end"]))) for unit in units]
        scores = [unit["score"] for unit in units]
        if all(marked) or not any(marked):
            assert found["value"] is None and found["reason"]
        elif found["measure"] == "auprc":
            assert found["value"] == pytest.approx(precision_recall_area(scores, marked))
            compared += 1
        elif len(set(scores)) == len(scores):
            assert found["value"] == pytest.approx(f1_of_top(np.argsort(scores)[::-1].tolist(), marked))
    assert compared >= least


def with_rationales(count):
    """The second word, and a span that begins and ends inside words."""
    records = sample_records(count)
    return [{**record, "rationale": [word_spans(record["text"])[1], [13, 18]]} for record in records]


def test_an_audit_measures_the_marked_characters():
    records = with_rationales(24)
    report = auditor.audit(SAMPLE_MODEL, records, **ONLY)
    assert_recomputed(report, lambda row: records[row - 1]["rationale"], least=3 * 24)
    assert {(row["verdict"], row["required"]) for row in rows(report.summary, check="plausibility")} == {
        ("info", False)
    }


def test_a_heatmap_of_the_rationale_is_plausible_without_being_faithful(tmp_path):
    records = [{**record, "rationale": [word_spans(record["text"])[0]]} for record in sample_records(64)]
    heatmap = [
        {"row": row, "start": start, "end": end, "score": float(start == 0)}
        for row, record in enumerate(records, 1)
        for start, end in word_spans(record["text"])
    ]
    files = write_jsonl(tmp_path / "data.jsonl", records), write_jsonl(tmp_path / "heatmap.jsonl", heatmap)
    options = ["--require", "custom", "--methods", "custom", "--examples", "all", "--out", tmp_path / "audit"]
    run = cli("check", SAMPLE_MODEL, files[0], "--attributions", files[1], *options)
    report = auditor.Report.load(tmp_path / "audit")
    assert summary_row(report, "custom", "auprc")["value"] == summary_row(report, "custom", "token_f1")["value"] == 1
    assert summary_row(report, "random", "token_f1")["value"] < 0.3
    assert run.code == 1
    assert "not faithfulness" in cli("report", tmp_path / "audit", "--details").out


def test_records_that_cannot_be_scored_are_null_with_their_reason():
    records = with_rationales(4)
    records[0]["rationale"] = []
    records[1]["rationale"] = [[0, len(records[1]["text"])]]
    records[2] = {"text": "a film " * 20 + "great", "rationale": [[140, 145]]}
    report = auditor.audit(SAMPLE_MODEL, records, max_length=30, **ONLY)
    found = {row["row"]: row for row in rows(report.measurements, method="attention", measure="auprc")}
    assert [found[row]["reason"] for row in (1, 2, 3, 4)] == [
        "the record has no rationale",
        "the rationale marks every word",
        "the rationale marks no word that the model reads",
        None,
    ]
    assert summary_row(report, "attention", "auprc")["n"] == 1


def test_without_rationales_it_is_skipped_when_asked_for():
    report = auditor.audit(SAMPLE_MODEL, sample_records(4), **ONLY)
    assert {row["verdict"] for row in rows(report.summary, check="plausibility")} == {"skipped"}


@pytest.mark.shared_data
@pytest.mark.parametrize(
    ("file", "field"),
    [
        ("movies/test.jsonl.gz", "rationale"),
        ("babi1/test.jsonl", "rationale"),
        ("snli/test.jsonl", "premise_rationale"),
    ],
)
@pytest.mark.one_in(3)
def test_public_rationales(shared, tmp_path, file, field):
    with (gzip.open if file.endswith(".gz") else open)(shared / file, "rt") as lines:
        records = [json.loads(line) for line in islice(lines, 0, 200, 8)]
    data, model = write_jsonl(tmp_path / "data.jsonl", records), tmp_path / "model.pt"
    small = ["--embedding-size", 8, "--hidden-size", 8, "--epochs", 1, "--max-length", 200]
    assert cli("train", data, "--dev", data, "--arch", "cnn", *small, "-o", model).code == 0
    report = auditor.audit(model, data, **ONLY)
    assert_recomputed(report, lambda row: records[row - 1][field], least=30)
    if "snli" in file:
        reasons = {row["reason"] for row in rows(report.measurements, check="plausibility")}
        assert "the rationale is all in the text that has no heatmap" in reasons
