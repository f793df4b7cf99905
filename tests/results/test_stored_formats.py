"""What released versions wrote must go on opening. See fixtures/README.md."""

import json
import shutil

import pytest
import torch
from gate_support import check
from support import ROOT, assert_refused, audited, cli, rows

import auditor
from auditor._nets import checkpoint
from auditor._report import report as _report

RELEASES = sorted(path.parent for path in (ROOT / "tests" / "fixtures").glob("*/model.pt"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def test_the_current_formats_have_a_fixture():
    reports = {json.loads((release / "report" / "run.json").read_text())["format_version"] for release in RELEASES}
    models = {torch.load(release / "model.pt", weights_only=True)["format_version"] for release in RELEASES}
    assert _report.FORMAT_VERSION in reports and checkpoint.FORMAT_VERSION in models


@each_release
def test_a_stored_report_renders_and_is_judged_again(release, tmp_path):
    report = auditor.Report.load(release / "report")
    files = [piece for kind in ("html", "markdown", "junit") for piece in (f"--{kind}", tmp_path / kind)]
    run = cli("report", release / "report", *files)
    assert run.code == report.exit_code and run.out.startswith(report.verdict.upper())
    assert cli("report", release / "report", "--require", "random", "--no-text", "--json").code == 1
    report.save(tmp_path / "copy")
    assert auditor.Report.load(tmp_path / "copy") == report


@each_release
def test_a_stored_checkpoint_predicts_as_it_did_and_passes_against_its_stored_report(release):
    stored = auditor.Report.load(release / "report")
    options = {"baseline": release / "report", "methods": "attention", "checks": "erasure"}
    report = auditor.audit(release / "model.pt", release / "data.jsonl", **options)
    for column in ("key", "prediction", "probability"):
        before, now = ([example[column] for example in audited(each)] for each in (stored, report))
        if column == "prediction" and stored.run["model"]["task"] == "score":
            before, now = ([float(score) for score in scores] for scores in (before, now))
        assert now == pytest.approx(before, abs=1e-4)
    changes = rows(report.summary, check="regression", required=True)
    assert {row["measure"] for row in changes} >= {"gain_change", "reacts_change"}
    assert all(row["verdict"] == "pass" and row["value"] == pytest.approx(0, abs=0.01) for row in changes)


def test_a_newer_report_is_refused_by_its_version(tmp_path):
    folder = shutil.copytree(RELEASES[0] / "report", tmp_path / "report")
    (folder / "run.json").write_text(json.dumps({"format": "auditor-report", "format_version": 99}))
    assert_refused(cli("report", folder), "report format version 99", "Upgrade")
    assert_refused(check(tmp_path / "out", "--baseline", folder), "report format version 99")


def test_a_newer_checkpoint_is_refused_by_its_version(tmp_path):
    torch.save({"format": "auditor-checkpoint", "format_version": 99}, tmp_path / "model.pt")
    assert_refused(check(tmp_path / "out", model=tmp_path / "model.pt"), "checkpoint format version 99", "Upgrade")
