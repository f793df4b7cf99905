"""Several sources of heatmaps in one audit, the class that each explains, and the checkpoint that it is for."""

import shlex

import numpy as np
import pytest
from planted import heatmaps, texts, wrapped
from support import SAMPLE_MODEL, assert_refused, audited, cli, sample_records, scores, summary_row, write_jsonl

import auditor
from auditor._util.errors import AuditError

DATA = texts(40, length=6)
CUES = heatmaps(DATA, lambda word: word in ("good", "bad"))
FOR_GOOD = heatmaps(DATA, lambda word: {"good": 1, "bad": -1}.get(word, 0))
QUICK = {"methods": ["random"], "checks": ["erasure"]}


def audit(source, data=DATA, **options):
    return auditor.audit(wrapped(labels=["bad", "good"]), data, attributions=source, **QUICK | options)


def stating(lines, **cells):
    return [line | cells for line in lines]


def test_sources_are_judged_apart_on_the_records_that_all_have(tmp_path):
    idle = [line | {"score": 1 - line["score"]} for line in CUES if line["row"] > 4]
    report = audit({"shap": CUES, "idle": write_jsonl(tmp_path / "idle.jsonl", idle)}, out=tmp_path / "audit")
    assert report.verdict == "fail" and min(each["row"] for each in audited(report)) > 4
    verdicts = [summary_row(report, name, "win_hiding")["verdict"] for name in ("shap", "idle")]
    assert verdicts == ["pass", "fail"]
    assert cli("report", tmp_path / "audit", "--require", "shap").code == 0
    (policy := tmp_path / "policy.toml").write_text('require = ["shap"]')
    assert audit({"shap": CUES, "idle": idle}, policy=policy).verdict == "pass"
    with pytest.raises(AuditError, match="No record has a heatmap in each"):
        audit({"a": [line for line in CUES if line["row"] < 4], "b": idle})


def test_the_command_takes_several_files_and_repeats_them_in_its_advice(tmp_path):
    data = write_jsonl(tmp_path / "data.jsonl", sample_records(32))
    own = auditor.audit(SAMPLE_MODEL, data, methods=["loo"], checks=["erasure"], require=["loo"], out=tmp_path / "own")
    file = tmp_path / "own" / "attributions.parquet"
    command = ["check", SAMPLE_MODEL, data, "--methods", "random", "--checks", "erasure", "--out", tmp_path / "audit"]
    run = cli(*command, "--attributions", f"{file}#loo", "--attributions", f"noise={file}#random", "--require", "noise")
    report = auditor.Report.load(tmp_path / "audit")
    for name, method in (("custom", "loo"), ("noise", "random")):
        assert summary_row(report, name, "gain")["value"] == pytest.approx(summary_row(own, method, "gain")["value"])
    again = cli("report", tmp_path / "audit", "--require", "loo").out
    assert run.code == 1 and again.count("--attributions") == 2 and shlex.quote(f"noise={file}#random") in again
    assert_refused(cli(*command, "--attributions", f"{file}#loo", "--attributions", f"{file}#random"), "my-random")
    assert_refused(cli(*command, *["--attributions", f"a={file}#loo"] * 2), "a name of its own")
    assert_refused(cli(*command[:-1], tmp_path / "own", "--attributions", f"a={file}#loo"), "an input")


def test_a_baseline_compares_a_name_only_with_heatmaps_of_the_same_origin(tmp_path):
    data = texts(128, length=3)
    cues = heatmaps(data, lambda word: word in ("good", "bad"))
    audit({"loo": cues}, data, examples="all", out=tmp_path)
    assert summary_row(audit({"loo": cues}, data, baseline=tmp_path), "loo", "win_rate_change")["value"] == 0
    with pytest.raises(AuditError, match="own method in one audit"):
        audit(None, data, baseline=tmp_path, require=["loo"])


def test_a_heatmap_of_one_class_is_named_and_passes_once_it_says_so():
    unstated = audit(FOR_GOOD)
    assert unstated.verdict == "inconclusive"
    assert "always to explain the class good" in summary_row(unstated, "custom", "win_hiding")["reason"]
    assert [audit(stating(FOR_GOOD, **{"class": name})).verdict for name in ("good", 1, "bad")] == [
        "pass",
        "pass",
        "fail",
    ]
    with pytest.raises(AuditError, match="a class that the model does not have"):
        audit(stating(FOR_GOOD, **{"class": "neutral"}))


def test_of_three_classes_heatmaps_the_predicted_ones_is_judged_and_a_lone_one_for_its_own_class():
    names = ["bad", "good", "spam"]
    data = texts(72, lambda number: [names[number % 3]], length=4)
    model = auditor.wrap_predict(
        lambda batch: np.array([[5.0 * (name in text.split()) for name in names] for text in batch]),
        names,
        task="classes",
        output="logits",
    )
    of = {
        name: stating(heatmaps(data, lambda word, name=name: (word == name) - (word in names) / 2), **{"class": name})
        for name in names
    }
    every = auditor.audit(model, data, attributions=[line for lines in of.values() for line in lines], **QUICK)
    assert every.verdict == "pass" and {each["prediction"] for each in audited(every)} == set(names)
    one = auditor.audit(model, data, attributions=of["spam"], **QUICK)
    assert summary_row(one, "custom", "win_hiding")["value"] > 0.75
    assert {each["prediction"] for each in audited(one)} == set(names)
    unstated = auditor.audit(model, data, attributions=stating(of["spam"], **{"class": None}), **QUICK)
    assert "always to explain the class spam" in summary_row(unstated, "custom", "win_hiding")["reason"]


def test_heatmaps_that_state_another_checkpoint_are_refused():
    sha256 = audit(CUES, examples=1).run["model"]["sha256"]
    right = [line | {"prediction": "bad" if line["row"] % 2 else "good", "model_sha256": sha256} for line in CUES]
    assert audit(right).verdict == "pass"
    with pytest.raises(AuditError, match=r"another checkpoint.*model_sha256"):
        audit(stating(right, model_sha256="0" * 64))
    with pytest.raises(AuditError, match=r"another checkpoint.*good for record 7"):
        audit([line | {"prediction": "good"} if line["row"] == 7 else line for line in right])


@pytest.mark.parametrize("name", ["heatmaps.parquet", "heatmaps.jsonl"])
def test_what_explain_writes_is_audited_as_the_method_itself(tmp_path, name):
    records = [*sample_records(4), *sample_records(1), {"text": "Excellent"}, {"text": ""}]
    data, file = write_jsonl(tmp_path / "data.jsonl", records), tmp_path / name
    assert cli("explain", SAMPLE_MODEL, "--data", data, "--methods", "loo,attention", "--out", file).code == 0
    report = auditor.audit(SAMPLE_MODEL, data, attributions=f"{file}#loo", methods=["loo"], checks=["erasure"])
    assert len(audited(report)) == 4 and not any("with a heatmap" in note for note in report.run["notes"])
    for each in audited(report):
        assert scores(report, "custom", each["row"]) == pytest.approx(scores(report, "loo", each["row"]), abs=1e-5)
    with pytest.raises(AuditError, match="another checkpoint"):
        audit(f"{file}#loo", data)


def test_a_later_format_is_refused():
    with pytest.raises(AuditError, match="later auditor"):
        audit(stating(CUES, format="auditor-heatmaps-2"))
