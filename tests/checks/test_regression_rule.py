"""What counts as worse than the last release, on planted models."""

import json

import pytest
from planted import FAITHFUL, GATE, texts, wrapped
from support import cli, rows, summary_row

import auditor

DATA = texts(160, lambda n: ["good" if n % 2 else "bad", *["decoy"] * 9 * (n % 5 == 0)], length=12)


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    folder = tmp_path_factory.mktemp("baseline")
    auditor.audit(wrapped(), [each | {"label": n % 2} for n, each in enumerate(DATA)], examples=128, out=folder, **GATE)
    return folder


def test_an_estimate_past_the_threshold_is_never_a_pass(baseline):
    outshone = wrapped({"bad": (6, -400), "good": (6, 400), "decoy": (8, 0)})
    change = summary_row(auditor.audit(outshone, DATA, baseline=baseline, **GATE), "attention", "win_rate_change")
    assert change["value"] < -0.05 < change["high"] and change["verdict"] == "inconclusive"


def test_lost_reactions_and_a_fall_in_gain_count(baseline, tmp_path):
    numb = wrapped({"bad": (6, -0.3), "good": (6, 4)})
    report = auditor.audit(numb, DATA, baseline=baseline, out=tmp_path, **GATE)
    assert summary_row(report, "attention", "win_rate_change")["verdict"] == "pass"
    assert summary_row(report, "attention", "reacts_change")["value"] == pytest.approx(-0.5, abs=0.08)
    assert summary_row(report, "attention", "gain_change")["verdict"] == report.verdict == "fail"
    lines = [line.split() for line in cli("report", tmp_path, "--details").out.splitlines()]
    assert ["accuracy", "1.00", "-"] in lines and ["*", "attention:", "reacts", "1.00"] in [line[:4] for line in lines]


def test_data_that_gains_and_loses_rows_is_compared_on_the_rest(baseline):
    gone = rows(auditor.Report.load(baseline).examples)[0]["text"]
    changed = [each for each in DATA if each["text"] != gone] + texts(12, seed=5)
    report = auditor.audit(wrapped(), changed, baseline=baseline, **GATE)
    assert report.verdict == "pass" and summary_row(report, "attention", "reacts_change")["n"] == 127
    assert "from 160 records to 171" in " ".join(report.run["notes"]) and report.run["sample"]["audited"] > 127
    with pytest.raises(auditor.AuditError, match="other data"):
        auditor.audit(wrapped(), texts(160, seed=5), baseline=baseline, **GATE)


def test_only_measures_of_the_same_version_are_compared(baseline, tmp_path):
    def with_another_version_of(*names):
        auditor.Report.load(baseline).save(tmp_path)
        run = json.loads((tmp_path / "run.json").read_text())
        for measure in run["definitions"]["checks"][0]["measures"]:
            measure["version"] += measure["name"] in names
        (tmp_path / "run.json").write_text(json.dumps(run))
        return auditor.audit(wrapped(FAITHFUL), DATA, baseline=tmp_path, **GATE)

    report = with_another_version_of("gain")
    assert report.verdict == "pass" and summary_row(report, "attention", "gain_change")["verdict"] == "skipped"
    with pytest.raises(auditor.AuditError, match="Audit the last release again"):
        with_another_version_of("gain", "win_rate", "reacts")
