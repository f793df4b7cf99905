import csv
import json
import random
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch
from gate_support import check, contents, flat, junit_results, measured, policy_file, saved
from support import (
    SAMPLE_DATA,
    SAMPLE_MODEL,
    assert_refused,
    audited,
    cli,
    rows,
    sample_records,
    summary_row,
    write_jsonl,
)

import auditor
from auditor._config.policy import Policy
from auditor._engine.registry import Registry
from auditor._results.design import Design
from auditor._results.judge import Judge
from auditor._results.summary import Measurement

CHANGE = "attention: regression.win_rate_change"


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """Average encoders from three seeds, one whose heatmap is flat, and the first one's report."""
    folder = tmp_path_factory.mktemp("releases")
    for seed in range(3):
        recipe = ["--arch", "average", "--dev", SAMPLE_DATA, "--epochs", 10, "--seed", seed]
        assert cli("train", SAMPLE_DATA, *recipe, "-o", folder / f"{seed}.pt").code == 0
    content = torch.load(folder / "0.pt", weights_only=True)
    content["weights"]["attention.score.weight"].zero_()
    torch.save(content, folder / "flat.pt")
    auditor.audit(
        folder / "0.pt", SAMPLE_DATA, examples=256, methods=["attention"], checks=["erasure"], out=folder / "0"
    )
    return folder


@pytest.fixture
def baseline(tmp_path):
    return saved(tmp_path / "baseline")


def release(releases, name, tmp_path, *options):
    options = ("--baseline", releases / "0", "--junit", tmp_path / "junit.xml", "--out", tmp_path / "out", *options)
    run = cli("check", releases / name, SAMPLE_DATA, "--methods", "attention", "--checks", "erasure", *options)
    return run, auditor.Report.load(tmp_path / "out"), junit_results(tmp_path / "junit.xml")


def against(baseline, *options, **inputs):
    return check(baseline.parent / "out", "--baseline", baseline, "--require", "loo", *options, **inputs)


def win_rates(report):
    keys = {example["row"]: example["key"] for example in audited(report)}
    return {keys[row["row"]]: row["value"] for row in rows(report.measurements, method="attention", measure="win_rate")}


@pytest.mark.parametrize("name", ["0.pt", "1.pt", "2.pt"])
@pytest.mark.slow
def test_the_same_model_and_healthy_retraining_pass(releases, name, tmp_path):
    run, report, junit = release(releases, name, tmp_path)
    assert run.code == 0, run.out
    assert CHANGE in junit and not any(junit.values())
    row = summary_row(report, "attention", "win_rate_change")
    assert (f"a drop of up to {-row['low']:.3f} cannot be" if row["low"] < 0 else "any drop is") in flat(run.out)
    assert name != "0.pt" or row["value"] == 0


def test_a_worse_release_fails_by_the_mean_of_its_paired_changes(releases, tmp_path):
    run, report, junit = release(releases, "flat.pt", tmp_path)
    assert (run.code, junit[CHANGE]) == (1, ["Failure"])
    before, now = win_rates(auditor.Report.load(releases / "0")), win_rates(report)
    assert now.keys() == before.keys()
    changes = [now[key] - before[key] for key in now if None not in (now[key], before[key])]
    row = summary_row(report, "attention", "win_rate_change")
    assert (row["n"], row["value"]) == (len(changes), pytest.approx(np.mean(changes)))

    alone = cli("report", tmp_path / "out", "--policy", policy_file(tmp_path, 'checks = ["regression"]'))
    assert alone.code == 1 and alone.out.startswith("FAIL: attention is less faithful than in the baseline.")
    assert "does not gate on permutation and regression" in flat(
        cli("report", tmp_path / "out", "--policy", policy_file(tmp_path, 'checks = ["erasure"]')).out
    )


@pytest.mark.slow
def test_examples_pair_by_content_in_any_order_and_format_and_without_text(tmp_path):
    options = {"require": ["loo"], "methods": ["loo"], "checks": ["erasure"]}
    before = auditor.audit(SAMPLE_MODEL, SAMPLE_DATA, examples=130, no_text=True, out=tmp_path / "old", **options)
    with (tmp_path / "data.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["label", "text"])
        writer.writeheader()
        writer.writerows(random.Random(0).sample(sample_records(), 400))
    now = auditor.audit(SAMPLE_MODEL, tmp_path / "data.csv", baseline=tmp_path / "old", **options)
    assert [example["key"] for example in audited(now)] == [example["key"] for example in audited(before)]
    changes = [row["value"] for row in rows(now.measurements, measure="win_rate_change", method="loo")]
    assert len(changes) == 130 and set(changes) - {None} == {0}
    assert now.verdict == "pass"


@pytest.mark.slow
def test_a_larger_sample_includes_the_baselines_examples(baseline):
    assert against(baseline, "--examples", 160).code == 0
    report = auditor.Report.load(baseline.parent / "out")
    assert (len(audited(report)), len(rows(report.measurements, measure="win_rate_change", method="loo"))) == (160, 128)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--seed", 1], "--seed was 0 and is now 1"),
        (["--hide", "mask"], "--hide was delete and is now mask"),
        (["--max-length", 8], "and is now 8"),
        (["--text-field", "label"], "--text-field was text and is now label"),
        (["--examples", 64], "fewer than the 128"),
        (["--require", "shap"], "for shap: the baseline did not measure it"),
    ],
)
def test_other_settings_are_refused_by_name(baseline, options, words):
    assert_refused(against(baseline, *options), words)


def test_other_data_is_refused(baseline, tmp_path):
    data = write_jsonl(tmp_path / "other.jsonl", sample_records(200))
    assert_refused(against(baseline, data=data), "other data", "other.jsonl", "100 are needed")


def test_a_small_baseline_is_refused(tmp_path, sample_report):
    assert_refused(against(saved(tmp_path / "small", sample_report)), "32 examples", "at least 128", "--examples 512")


def test_a_baseline_that_never_reacts_is_refused(tmp_path):
    table = measured().measurements
    silent = table.set_column(table.column_names.index("value"), "value", pa.nulls(len(table), pa.float64()))
    baseline = saved(tmp_path / "silent", replace(measured(), measurements=silent))
    assert_refused(against(baseline), "0 of the baseline's examples react")


def test_a_report_cannot_replace_its_own_baseline(baseline):
    before = contents(baseline)
    assert_refused(check(baseline / ".." / baseline.name, "--baseline", baseline), "its own baseline")
    with pytest.raises(auditor.AuditError, match="its own baseline"):
        auditor.audit(SAMPLE_MODEL, SAMPLE_DATA, baseline=baseline, out=baseline)
    assert contents(baseline) == before


@pytest.mark.slow
def test_a_method_that_the_baseline_lacks_does_not_pass(baseline):
    run = against(baseline, "--methods", "gradient-norm")
    assert run.code == 0 and "gradient-norm cannot pass here" in flat(run.out)
    again = cli("report", baseline.parent / "out", "--require", "gradient-norm", "--json")
    (row,) = (
        row for row in json.loads(again.out)["summary"] if row["required"] and row["measure"] == "win_rate_change"
    )
    assert again.code != 0 and row["verdict"] == "skipped"


def test_a_time_limit_does_not_pass_for_want_of_evidence(baseline):
    run = against(baseline, "--time-limit", 1e-9)
    assert run.code == 3 and "erasure and regression could not run: the time limit" in flat(run.out)


def verdict_on(changes):
    measurements = [Measurement(0, "regression", "loo", "win_rate_change", value, "no reaction") for value in changes]
    definitions = Registry.built_in().definitions
    policy = Policy.default(definitions, ["loo"]).model_copy(update={"checks": ("regression",)})
    design = Design(
        methods=["loo"],
        checks=["regression"],
        rounds=[len(changes)],
        skipped={},
        score_output=False,
        doubts=(),
        estimates=(),
    )
    return Judge(definitions, policy).summarise(measurements, design).of("regression")[0].verdict


def test_too_few_pairs_are_inconclusive():
    assert verdict_on([0.0] * 99) == verdict_on([0.0] * 19 + [None] * 200) == "inconclusive"
    assert verdict_on([0.0] * 100) == "pass"


def test_a_tolerated_drop_rarely_fails_and_a_large_one_does():
    rng = np.random.default_rng(0)

    def failures(drop, trials):
        samples = (rng.binomial(8, 0.8 - drop, (trials, 128)) - rng.binomial(8, 0.8, (trials, 128))) / 8
        return [verdict_on(sample.tolist()) for sample in samples].count("fail")

    assert failures(0.05, 200) <= 200 * 0.025
    assert failures(0.2, 20) == 20
